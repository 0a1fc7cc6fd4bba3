package experiment

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/kernel"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/testinput"
)

// Each entry of each release costs a job that starts the driver, so fewer are tested than on a processor.
const (
	maxGPUEntryCount      = 3
	deviceFunctionInputs  = 512
	kernelInputCount      = 64
	maxStatefulInputCount = 16
)

// prepareReferences interprets the kernels of module or, if it has none, its device functions. It returns why none can be tested, or nil.
func (t *gpuTest) prepareReferences(module *llvmir.Module) *repro.Note {
	refuse := func(reason string) *repro.Note { return new(repro.NewNote(repro.MachineCodeNotRun).WithQuote(reason)) }
	if module == nil {
		return refuse("the unoptimized IR is not available")
	}
	if hazard := t.findFloatingPointHazard(module); hazard != "" {
		return refuse(hazard)
	}
	functions := slices.DeleteFunc(slices.Clone(module.Functions), func(f *llvmir.Function) bool {
		return !f.IsDefinition() || !kernel.IsKernel(module, f)
	})
	if len(functions) == 0 {
		functions = t.listTestedFunctions(module)
	}
	refusal := ""
	var tried []*difftest.Reference
	for _, function := range functions {
		entry, err := kernel.NewEntry(module, function.Name)
		if err != nil {
			refusal = cmp.Or(refusal, err.Error())
		} else if len(tried) < maxGPUEntryCount {
			tried = append(tried, t.interpretEntry(entry))
		}
	}
	t.references = slices.DeleteFunc(slices.Clone(tried), func(r *difftest.Reference) bool { return len(r.Inputs) == 0 })
	switch {
	case len(tried) == 0:
		return refuse(cmp.Or(refusal, "the source defines no function"))
	case len(t.references)+len(t.unmodeled) == 0:
		return new(explainNoComparison(tried, difftest.Report{}))
	}
	return nil
}

func (t *gpuTest) findFloatingPointHazard(module *llvmir.Module) string {
	flags := strings.Join(t.buildPlan.Flags(), " ")
	switch {
	case !findFloatingPointUse(module).hasAny:
		return ""
	case t.runner.openCL != nil:
		return "an OpenCL driver may flush subnormal numbers, and round floating-point results differently"
	case text.ContainsAny(flags, "nvptx-prec-", "nvptx-fma-level", "nvptx-f32ftz"), strings.Contains(module.Text, `"nvptx-f32ftz"="true"`):
		return "the flags allow other floating-point results"
	}
	return findFloatingPointHazard(t.buildPlan, "", module)
}

// interpretEntry returns the reference of entry, and adds entry to t.unmodeled if the interpreter refuses ordinary inputs.
func (t *gpuTest) interpretEntry(entry kernel.Entry) *difftest.Reference {
	options := testinput.Options{Count: deviceFunctionInputs, Hints: testinput.ReadHints(t.report.Text)}
	threadCounts := []int{0}
	if entry.Caller == nil {
		options.Count, threadCounts = kernelInputCount, entry.ListThreadCounts()
	}
	if entry.HasState() {
		options.Count = maxStatefulInputCount
	}
	var best *difftest.Reference
	var bestSmall []execution.Input
	for _, options.ThreadCount = range threadCounts {
		small := testinput.GenerateSmall(entry.Module, entry.Function, options.ThreadCount)
		inputs, _ := testinput.Generate(entry.Module, entry.Function, options) // Every parameter of an entry has inputs.
		if entry.Caller == nil {
			inputs = slices.Concat(small, inputs)
		}
		// A kernel that was written for one thread has a race on most inputs in several.
		if reference := newGPUReference(entry, inputs); best == nil || len(reference.Inputs) > 2*len(best.Inputs) {
			best, bestSmall = reference, small
		}
		if 2*len(best.Inputs) >= len(inputs) {
			break
		}
	}
	refused := &difftest.Reference{Module: entry.Module, Function: entry.Function}
	for _, input := range bestSmall {
		if single := newGPUReference(entry, []execution.Input{input}); single.UnknownCount > 0 {
			refused.Inputs, refused.Unknown = append(refused.Inputs, input), cmp.Or(refused.Unknown, single.Unknown)
		}
	}
	if len(refused.Inputs) > 0 {
		t.unmodeled = append(t.unmodeled, refused)
	}
	return best
}

// newGPUReference omits the inputs whose result depends on the addresses of buffers or on stubs, which a launch lacks.
func newGPUReference(entry kernel.Entry, inputs []execution.Input) *difftest.Reference {
	inputs = slices.Clone(inputs)
	for index := range inputs {
		inputs[index].StubResults = nil
	}
	reference := difftest.NewReference(entry.Module, entry.Function, inputs, difftest.DefaultStepLimit)
	for index, result := range slices.Backward(reference.Results) {
		if result.UsesAddresses || result.Output != "" {
			reference.Inputs = slices.Delete(reference.Inputs, index, index+1)
			reference.Results = slices.Delete(reference.Results, index, index+1)
			reference.UnknownCount++
			reference.Unknown = cmp.Or(reference.Unknown, &execution.Diagnostic{Rule: "output, or a use of a buffer's address"})
		}
	}
	return reference
}
