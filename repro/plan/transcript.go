package plan

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
)

// ListTranscripts returns the commands whose outcome the report shows, in the report's order, each with the files that it had then.
// isComplete is false if one of them cannot be replayed. The symptom may be in that one, and the others only controls.
func (p Planner) ListTranscripts(subject Subject) (transcripts []BuildPlan, isComplete bool) {
	if subject.IsTranscriptPartial || slices.ContainsFunc(subject.Scripts, func(s repro.Script) bool { return s.Executes }) {
		return nil, false
	}
	for _, script := range subject.Scripts {
		family := command.DetectFamily(script.Commands)
		isSilent := script.Printed == ""
		if script.Mark == repro.Good || family != subject.Family || script.Checks != nil || isSilent && !subject.Symptom.ExpectsError {
			continue
		}
		buildPlan, isBound := bindTranscript(script, subject.Sources)
		if !isBound && isSilent {
			continue
		}
		if !isBound || len(transcripts) == MaxCandidates {
			return nil, false
		}
		transcripts = append(transcripts, p.listConfigured(buildPlan, subject)[0])
	}
	return transcripts, true
}

func bindTranscript(script repro.Script, sources []repro.Source) (BuildPlan, bool) {
	var current []repro.Source
	for _, file := range script.Files {
		current = append(current, repro.Source{File: file, Language: repro.DetectLanguage(file.Name), Named: true})
	}
	sources = slices.Concat(current, sources)
	for i, source := range sources {
		if script.Source == "" && !source.Product || script.Source == source.Name {
			if buildPlan, isBound := bindScript(script, sources, i); isBound {
				return buildPlan, true
			}
		}
	}
	return BuildPlan{}, false
}

// PrintsGeneratedCode reports whether the output of b is code that a compiler chose. Such output changes with any release.
func (b BuildPlan) PrintsGeneratedCode() bool {
	if b.Language == repro.Assembly || b.Language == repro.Bytes {
		return false
	}
	last := b.Last()
	if strings.HasSuffix(last.Tool, "objdump") {
		return slices.ContainsFunc(last.Flags, func(flag string) bool {
			return strings.HasPrefix(flag, "--disassemble") || !strings.HasPrefix(flag, "--") && strings.ContainsAny(flag, "dDS")
		})
	}
	return command.LookUpTool(last.Tool).Role != command.Inspector && b.HasTextOutput()
}

// HasTextOutput reports whether the last command writes text.
func (b BuildPlan) HasTextOutput() bool {
	return !slices.Contains([]string{"", ".o", ".bc"}, command.ResolveOutputExtension(b.Last()))
}

// WithoutPostprocessing returns b up to its last compiler, without the assemblers, linkers and inspectors that follow.
func (b BuildPlan) WithoutPostprocessing() BuildPlan {
	for len(b.Commands) > 1 && !command.IsCompiler(b.Last().Tool) {
		b.Commands, b.Checks = b.Commands[:len(b.Commands)-1], nil
	}
	return b
}
