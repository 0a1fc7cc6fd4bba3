# A driver that runs the compiler as a child reports its crash with these messages, and exits with status 1.
crash_pattern='^LLVM ERROR: |^fatal error: error in backend|internal compiler error: |confused by earlier errors'
crash_pattern="$crash_pattern|frontend command failed|input module is broken"

# Messages go to standard error, so that standard output is the program's own.
report() {
	printf '%s\n' "$@" >&2
}

# finish STATUS ACTUAL prints the comparison and the conclusion, and exits with STATUS.
finish() {
	report '' "Expected: $expected" "Actual:   $2"
	case $1 in
	0) report 'PASS: this toolchain gives the expected result.' ;;
	1) report 'FAIL: this toolchain does not give the expected result.' ;;
	*) report 'UNDECIDED: this run does not show whether the bug is present.' ;;
	esac
	exit "$1"
}

# select_program DEFAULT NAME prints the program NAME of the toolchain on the command line, or else DEFAULT.
select_program() {
	case $toolchain in
	'') printf '%s' "$1" ;;
	/*) printf '%s' "$toolchain/$2" ;;
	*) printf '%s' "$2-${toolchain##*-}" ;;
	esac
}

# run_step PROGRAM ARGUMENTS sets program and status, and writes ../stdout.txt and ../stderr.txt. ARGUMENTS is shell
# syntax, in which the words of the report are quoted.
run_step() {
	program=$1
	report "+ $1 $2"
	command -v "$1" >/dev/null || finish 125 "$1 is not installed; pass a major version or a bin directory"
	# timeout leaves the terminal's process group, so the trap forwards an interrupt to it.
	timeout -k 2 "$TIMEOUT" "$step_shell" -c "\"\$0\" $2" "$1" >../stdout.txt 2>../stderr.txt &
	trap 'kill $!; exit 130' INT TERM
	wait $! 2>/dev/null
	status=$?
	grep -Iq '' ../stdout.txt && cat ../stdout.txt
	cat ../stderr.txt >&2
	[ "$status" -ne 127 ] || finish 125 'a program of this command is not installed'
}

describe_exit() {
	if [ "$status" -eq 124 ]; then
		printf '%s does not finish in %s seconds' "$program" "$TIMEOUT"
	elif [ "$status" -gt 128 ] && signal=$(kill -l "$status" 2>/dev/null); then
		printf '%s dies with SIG%s' "$program" "$signal"
	else
		printf '%s exits with status %s' "$program" "$status"
	fi
}

# find_message PATTERN prints the first line of the last step's errors that matches PATTERN, and fails if none does.
find_message() {
	grep -a -E -m1 -e "$1" ../stderr.txt
}

# describe_failure adds the message of a crash, or else the first error, to describe_exit.
describe_failure() {
	message=$(find_message "Assertion .* failed|UNREACHABLE executed|$crash_pattern" || find_message '[Ee]rror: ')
	printf '%s%s' "$(describe_exit)" "${message:+: $message}"
}

has_crashed() {
	[ "$status" -gt 128 ] || [ "$status" -eq 70 ] || find_message "$crash_pattern" >/dev/null
}

# has_expected_message FILE succeeds if the last step's errors contain a line of ../../expected/FILE.
has_expected_message() {
	grep -aqsFf "../../expected/$1" ../stderr.txt
}

# The check functions judge the last step. They return if it does not decide the result.

check_success() {
	[ "$status" -eq 0 ] || finish 125 "$(describe_failure)"
}

check_crash() {
	[ "$status" -ne 0 ] || return 0
	! has_crashed || finish 1 "$(describe_failure)"
	! has_expected_message diagnostics.txt || finish 0 "$(describe_failure)"
	check_success
}

check_hang() {
	if [ "$status" -eq 124 ] || find_message 'out of memory|std::bad_alloc|virtual memory exhausted' >/dev/null; then
		finish 1 "$(describe_failure)"
	fi
	check_crash
}

check_rejection() {
	[ "$status" -ne 0 ] || return 0
	! has_expected_message signature.txt || finish 1 "$(describe_failure)"
	check_success
}

check_acceptance() {
	[ "$status" -eq 0 ] || has_crashed || ! has_expected_message diagnostics.txt || finish 0 "$(describe_failure)"
	check_success
}

check_filecheck() {
	[ "$status" -ne 1 ] || finish 1 "$(describe_failure)"
	check_success
}

check_signal() {
	[ "$status" -le 128 ] || finish 1 "$(describe_exit)"
	check_success
}

# join_words prints its input as one line, with single spaces. The sign of a NaN is unspecified.
join_words() {
	tr -d '\000' | awk '{ gsub(/\r/, ""); gsub(/-nan/, "nan"); for (i = 1; i <= NF; i++) printf "%s%s", (count++ ? " " : ""), $i } END { print "" }'
}

# check_output STATUS compares the last step with STATUS and with ../../expected/output.txt, in which <any> matches any word.
check_output() {
	join_words <../stdout.txt | tr ' ' '\n' >../actual-words.txt
	join_words <../../expected/output.txt | tr ' ' '\n' >../expected-words.txt
	actual=$(join_words <../stdout.txt | cut -c1-200)
	actual="prints ${actual:-nothing}"
	[ "$status" -eq "$1" ] || finish 1 "$actual, and $(describe_exit)"
	difference=$(paste ../expected-words.txt ../actual-words.txt | awk -F '\t' '
		$1 "" != $2 "" && ($1 != "<any>" || $2 == "") { printf "word %d is \"%s\" instead of \"%s\"", NR, $2, $1; exit }')
	if [ -n "$difference" ]; then
		[ "$(wc -l <../actual-words.txt)" -le 4 ] || actual="$actual ($difference)"
		finish 1 "$actual"
	fi
	finish 0 "$actual"
}

# check_pattern FILE NAME PATTERN COUNT requires COUNT matches of PATTERN in FILE, or at least one if COUNT is -1.
check_pattern() {
	grep -azoP -e "$3" -- "$1" >../matches.txt
	[ $? -le 1 ] || finish 125 "grep -P cannot search $1 for $2"
	count=$(($(tr -cd '\000' <../matches.txt | wc -c)))
	[ "$count" -eq "$4" ] || { [ "$4" -eq -1 ] && [ "$count" -gt 0 ]; } || finish 1 "$count match(es) for $2 in $PWD/$1"
}

# check_lines [FILE] fails if the last step or FILE has every line of ../../expected/wrong-lines.txt.
check_lines() {
	# A line matches as a substring, since an annotation may follow it.
	cat -- ../stderr.txt ../stdout.txt "$@" | join_words >../actual-text.txt
	while IFS= read -r line; do
		grep -aqF -e "$line" ../actual-text.txt || finish 0 "does not print: $line"
	done <../../expected/wrong-lines.txt
	finish 1 "prints every one of them, such as: $(head -n 1 ../../expected/wrong-lines.txt)"
}

# check_text FILE looks in FILE for the outputs that are known to be wrong or correct.
check_text() {
	join_words <"$1" >../actual-text.txt
	! grep -aqFf ../../expected/wrong-texts.txt ../actual-text.txt || finish 1 "the output that is known to be wrong, in $PWD/$1"
	! grep -aqsFf ../../expected/correct-texts.txt ../actual-text.txt || finish 0 "an output that is known to be correct, in $PWD/$1"
	finish 125 "an output that was never judged, in $PWD/$1; run triagebot triage with this toolchain"
}

case ${1-} in
-*) report "usage: [TIMEOUT=SECONDS] $0 [MAJOR_VERSION | BIN_DIRECTORY]" && exit 125 ;;
*/* | .) toolchain=$(cd "$1" && pwd) || exit 125 ;;
*) toolchain=${1-} ;;
esac
cd "$(dirname "$0")" || exit 125
rm -rf replay-output && mkdir replay-output && cp -R files replay-output/ && cd replay-output/files || exit 125
# A compiler that crashes writes a copy of its input to TMPDIR.
export TMPDIR="$PWD" LC_ALL=C
ulimit -c 0
