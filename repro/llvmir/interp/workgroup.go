package interp

import (
	"errors"
	"iter"
	"slices"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// This file runs a GPU kernel as one workgroup. Each thread is a coroutine that runs until it
// reaches a collective operation, such as a barrier. The result does not depend on that schedule
// unless there is a data race, which marks the run as uncertain.

// threadState is the part of a run that each thread has for itself.
type threadState struct {
	frames             [][]lane
	callStack          []*function
	stackObjects       []int32
	activeRestrictions []*restriction
	effectScopes       []effectScope
}

type thread struct {
	threadState
	index int
	// yield suspends the thread, and returns false if the run has ended.
	yield func(*site) bool
	// contribution is its operand of the collective operation at which it waits.
	contribution lane
	// hasUnfencedAccess is set from an access to shared state until the next fence, and needsFence from a barrier until then.
	hasUnfencedAccess, needsFence bool
}

type workgroup struct {
	threads []*thread
	current *thread
	// contributions has each thread's operand of the last collective operation.
	contributions []lane
	// accesses has the accesses to each byte of each object since the last barrier.
	accesses map[int32][]byteAccesses
	// isBarrierPending is set while the threads gather at a barrier.
	isBarrierPending bool
}

// errThreadCanceled unwinds a suspended thread after another one has ended the run.
var errThreadCanceled = errors.New("the thread was canceled")

// runWorkgroup calls f in each of the input's threads.
func (m *machine) runWorkgroup(f *function, arguments []lane) {
	if f.source.Type.Element.Kind != llvmir.VoidKind {
		refuse("a kernel that returns a value")
	}
	for index, parameter := range f.source.Parameters {
		if parameter.Type.Kind == llvmir.PointerKind && parameter.Type.AddressSpace == execution.SharedAddressSpace {
			pointer := m.allocate(heapObject, execution.DynamicSharedSize, execution.BufferAlignment)
			m.objects[pointer.provenance].addressSpace = execution.SharedAddressSpace
			arguments[f.entry.operands[index].offset] = pointer
		}
	}
	group := &workgroup{accesses: map[int32][]byteAccesses{}}
	m.workgroup = group
	var resumers []func() (*site, bool)
	for index := range m.input.ThreadCount {
		t := &thread{index: index}
		resume, cancel := iter.Pull(func(yield func(*site) bool) {
			defer recoverCancellation()
			t.yield = yield
			m.callFunction(f, arguments)
		})
		defer cancel()
		group.threads, resumers = append(group.threads, t), append(resumers, resume)
	}
	for m.runRound(resumers) {
		group.contributions = group.contributions[:0]
		for _, t := range group.threads {
			group.contributions = append(group.contributions, t.contribution)
		}
		if group.isBarrierPending {
			group.isBarrierPending = false
			clear(group.accesses)
		}
	}
}

func recoverCancellation() {
	recovered := recover()
	if err, isError := recovered.(error); recovered != nil && (!isError || !errors.Is(err, errThreadCanceled)) {
		panic(recovered)
	}
}

// runRound runs each thread to its next collective operation, and returns false if all have returned instead.
func (m *machine) runRound(resumers []func() (*site, bool)) bool {
	sites := make([]*site, len(resumers))
	for index, t := range m.workgroup.threads {
		m.charge(slowLaneCost)
		m.workgroup.current, m.threadState = t, t.threadState
		sites[index], _ = resumers[index]()
		t.threadState = m.threadState
	}
	if slices.ContainsFunc(sites, func(s *site) bool { return s != sites[0] }) {
		refuse("a barrier or warp operation that only some threads reach")
	}
	return sites[0] != nil
}

// getThread returns the running thread, and refuses the operation s outside a kernel.
func (m *machine) getThread(s *site) *thread {
	if m.workgroup == nil {
		refuse("@%s outside a kernel", s.Call.Callee.Name)
	}
	return m.workgroup.current
}

// exchangeLanes waits until every thread is at s, and returns the contribution of each.
func (m *machine) exchangeLanes(s *site, contribution lane) []lane {
	t := m.getThread(s)
	t.contribution = contribution
	if !t.yield(s) {
		panic(errThreadCanceled)
	}
	return m.workgroup.contributions
}

// waitAtBarrier orders the accesses of all threads. If needsFences is set, s does so only between two fences.
func (m *machine) waitAtBarrier(s *site, needsFences bool) {
	t := m.getThread(s)
	if needsFences && t.hasUnfencedAccess {
		m.markUncertain(s, "a barrier has no fence before it")
	}
	m.workgroup.isBarrierPending = true
	m.exchangeLanes(s, lane{})
	t.needsFence = needsFences
}

func (m *machine) executeFence([]lane) {
	if m.workgroup != nil {
		m.workgroup.current.hasUnfencedAccess, m.workgroup.current.needsFence = false, false
	}
}

// byteAccesses records who accessed one byte. A thread is 1 plus its index, 0 is none, and severalThreads is more than one.
type byteAccesses struct {
	accessor, writer uint8
	// reduction is the atomicrmw of every access, or nil if there was any other.
	reduction *site
}

const severalThreads = 0xff

func addThread(recorded, added uint8) uint8 {
	if recorded == 0 || recorded == added {
		return added
	}
	return severalThreads
}

// isReduction reports whether s is an atomic update that leaves the same value in any order of threads.
func isReduction(s *site) bool {
	return s.Opcode == "atomicrmw" && slices.Contains([]string{"add", "sub", "and", "or", "xor", "min", "max", "umin", "umax"}, s.Predicate)
}

// checkRace records the running thread's access to span of the object at index.
func (m *machine) checkRace(a *access, index int32, span byteRange) {
	group, o := m.workgroup, &m.objects[index]
	t := group.current
	if o.kind == stackObject && !slices.Contains(m.stackObjects, index) {
		refuse("an access to another thread's stack")
	}
	if o.kind == stackObject || o.isConstant {
		return
	}
	if t.hasUnfencedAccess = true; t.needsFence {
		m.markUncertain(a.site, "a barrier has no fence after it")
	}
	if group.accesses[index] == nil {
		m.charge(o.size / bytesPerStep)
		group.accesses[index] = make([]byteAccesses, o.size)
	}
	self, isCommutative := uint8(t.index+1), isReduction(a.site)
	for offset := span.start; offset < span.end; offset++ {
		recorded := &group.accesses[index][offset]
		if recorded.accessor == 0 && isCommutative {
			recorded.reduction = a.site
		} else if recorded.reduction != a.site {
			recorded.reduction = nil
		}
		conflicting := recorded.writer
		if a.isWrite {
			conflicting, recorded.writer = recorded.accessor, addThread(recorded.writer, self)
		}
		recorded.accessor = addThread(recorded.accessor, self)
		if conflicting != 0 && conflicting != self && recorded.reduction == nil {
			m.markUncertain(a.site, "two threads access the same byte without a barrier between them, and one writes it")
		}
	}
}
