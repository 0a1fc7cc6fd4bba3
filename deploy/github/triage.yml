# Answers each new or edited issue, with no server. Copy it to .github/workflows/.
name: Triage

on:
  issues:
    types: [opened, edited]

permissions:
  issues: write

# Two runs on one issue at once could both find no comment, and both post.
concurrency:
  group: triage-${{ github.event.issue.number }}

jobs:
  triage:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      # Pin a commit here: this job can write to your issues.
      - uses: actions/checkout@v5
        with:
          repository: backend-triage/triagebot
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Build, and install the sandbox and compilers
        run: make build demo-packages
      - name: Answer
        shell: bash
        env:
          GITHUB_TOKEN: ${{ github.token }}
          ISSUE: ${{ github.event.issue.html_url }}
        # The posting policy decides whether the issue gets a comment.
        run: bin/triagebot triage --post "$ISSUE"
