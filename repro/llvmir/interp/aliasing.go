package interp

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
)

// This file checks the promises that attributes and metadata make about memory accesses. Most
// checks are conservative, so a violation marks the run as uncertain and is not reported as
// undefined behavior.

// byteRange is a half-open range of offsets in an object.
type byteRange struct{ start, end int }

func (r byteRange) overlaps(other byteRange) bool {
	return max(r.start, other.start) < min(r.end, other.end)
}

func (r *byteRange) extend(other byteRange) {
	if r.start == r.end {
		*r = other
	}
	*r = byteRange{min(r.start, other.start), max(r.end, other.end)}
}

// permissions are the kinds of access that are allowed.
type permissions struct{ canRead, canWrite bool }

// pointerRules are the promises of a pointer parameter's attributes.
type pointerRules struct {
	permissions
	isNoalias, isUncaptured bool
	// initialized are the ranges of the initializes attribute, relative to the pointer.
	initialized []byteRange
}

// restriction is the provenance of a pointer parameter during one call.
type restriction struct {
	*pointerRules
	// object is the allocation, and parent the provenance of the argument.
	object, parent int32
	isActive       bool
	// unwritten has the offsets that the initializes attribute covers and that are not yet written.
	unwritten map[int]bool
	// accessed and written span the accesses that are not (index 0) and are (index 1) based on the parameter.
	accessed, written [2]byteRange
}

// restrictPointer gives pointer a provenance that enforces rules until releaseRestrictions.
func (m *machine) restrictPointer(pointer *lane, rules *pointerRules) {
	if pointer.provenance == 0 || pointer.state&poison != 0 {
		return
	}
	parent := pointer.provenance
	for m.objects[parent].restriction != nil && !m.objects[parent].restriction.isActive {
		parent = m.objects[parent].restriction.parent
	}
	restricted := &restriction{pointerRules: rules, object: m.findObjectIndex(parent), parent: parent, isActive: true}
	base := int(pointer.bits - m.objects[restricted.object].address)
	for _, span := range rules.initialized {
		m.charge(slowLaneCost * (span.end - span.start))
		if restricted.unwritten == nil {
			restricted.unwritten = map[int]bool{}
		}
		for offset := span.start; offset < span.end; offset++ {
			restricted.unwritten[base+offset] = true
		}
	}
	m.charge(slowLaneCost)
	m.reserveMemory(objectOverhead)
	m.objects = append(m.objects, object{kind: restrictedPointer, restriction: restricted})
	pointer.provenance = int32(len(m.objects) - 1)
	m.activeRestrictions = append(m.activeRestrictions, restricted)
}

// releaseRestrictions ends all but the first count active restrictions.
func (m *machine) releaseRestrictions(s *site, count int) {
	for _, restricted := range m.activeRestrictions[count:] {
		if len(restricted.unwritten) > 0 {
			m.markUncertain(s, "a parameter with the initializes attribute is not fully written")
		}
		restricted.isActive, restricted.unwritten = false, nil
	}
	m.activeRestrictions = m.activeRestrictions[:count]
}

// isBasedOn reports whether provenance derives from the parameter that restricted describes.
func (m *machine) isBasedOn(provenance int32, restricted *restriction) bool {
	for current := m.objects[provenance].restriction; current != nil; current = m.objects[current.parent].restriction {
		m.steps++
		if current == restricted {
			return true
		}
	}
	return false
}

// checkCapture is called when x is stored, returned or converted to an integer.
func (m *machine) checkCapture(s *site, x lane) {
	if x.provenance == 0 {
		return
	}
	for current := m.objects[x.provenance].restriction; current != nil; current = m.objects[current.parent].restriction {
		m.steps++
		if current.isActive && current.isUncaptured {
			m.markUncertain(s, "a parameter that must not be captured may be captured")
		}
	}
}

func (m *machine) checkAliasing(a *access, registers []lane, provenance int32, span byteRange) {
	index := m.findObjectIndex(provenance)
	o := &m.objects[index]
	m.steps += len(m.activeRestrictions) + len(m.effectScopes)
	for _, restricted := range m.activeRestrictions {
		if restricted.object == index {
			m.checkRestriction(a, registers, restricted, m.isBasedOn(provenance, restricted), span)
		}
	}
	for _, scope := range m.effectScopes {
		if index >= scope.firstLocalObject || o.isConstant {
			continue
		}
		allowed := scope.other
		if slices.Contains(scope.argumentObjects, index) {
			allowed = scope.arguments
		}
		if a.isWrite && !allowed.canWrite || !a.isWrite && !allowed.canRead {
			m.markUncertain(a.site, "an access may violate the function's memory attribute")
		}
	}
	if a.metadata != nil || o.aliasing != nil {
		m.checkAliasingMetadata(a, o, span)
	}
}

func (m *machine) checkRestriction(a *access, registers []lane, restricted *restriction, isBased bool, span byteRange) {
	side := int(newBoolean(isBased).bits)
	if restricted.isNoalias {
		if span.overlaps(restricted.written[1-side]) || a.isWrite && span.overlaps(restricted.accessed[1-side]) {
			m.markUncertain(a.site, "an access may violate a noalias parameter")
		}
		restricted.accessed[side].extend(span)
		if a.isWrite {
			restricted.written[side].extend(span)
		}
	}
	switch {
	case !isBased:
		return
	case a.isWrite && !restricted.canWrite:
		m.raiseUndefined(a.site, registers, "a write through a readonly or readnone parameter is undefined behavior")
	case !a.isWrite && !restricted.canRead:
		m.markUncertain(a.site, "a writeonly or readnone parameter is read")
	}
	for offset := span.start; offset < span.end && len(restricted.unwritten) > 0; offset++ {
		if a.isWrite {
			delete(restricted.unwritten, offset)
		} else if restricted.unwritten[offset] {
			m.markUncertain(a.site, "a parameter with the initializes attribute is read before it is written")
		}
	}
}

// memoryEffects are the accesses that a function's attributes allow.
type memoryEffects struct{ arguments, other permissions }

// effectScope is an active call with memory effects. They do not restrict the objects that the call allocates.
type effectScope struct {
	*memoryEffects
	firstLocalObject int32
	argumentObjects  []int32
}

// parseMemoryEffects returns nil if attributes do not restrict memory accesses.
func parseMemoryEffects(attributes llvmir.Attributes) *memoryEffects {
	if memory := attributes.Find("memory"); memory != nil {
		effects := &memoryEffects{}
		for part := range strings.SplitSeq(memory.Argument, ", ") {
			location, kind, hasLocation := strings.Cut(part, ": ")
			if !hasLocation {
				kind = part
			}
			allowed := permissions{strings.Contains(kind, "read"), strings.Contains(kind, "write")}
			if !hasLocation {
				effects.arguments, effects.other = allowed, allowed
			} else if location == "argmem" {
				effects.arguments = allowed
			}
		}
		return effects
	}
	if !attributes.Has("readnone", "readonly", "writeonly", "argmemonly", "inaccessiblememonly", "inaccessiblemem_or_argmemonly") {
		return nil
	}
	effects := &memoryEffects{}
	if !attributes.Has("inaccessiblememonly") {
		effects.arguments = parsePermissions(attributes)
		if !attributes.Has("argmemonly", "inaccessiblemem_or_argmemonly") {
			effects.other = effects.arguments
		}
	}
	return effects
}

func parsePermissions(attributes llvmir.Attributes) permissions {
	return permissions{canRead: !attributes.Has("readnone", "writeonly"), canWrite: !attributes.Has("readnone", "readonly")}
}

func (m *machine) enterEffectScope(effects *memoryEffects, arguments []lane) {
	if effects == nil {
		return
	}
	scope := effectScope{memoryEffects: effects, firstLocalObject: int32(len(m.objects))}
	for _, x := range arguments {
		if x.provenance != 0 {
			scope.argumentObjects = append(scope.argumentObjects, m.findObjectIndex(x.provenance))
		}
	}
	m.effectScopes = append(m.effectScopes, scope)
}

// aliasingMetadata is the alias information of one instruction.
type aliasingMetadata struct {
	// typeTag is the !tbaa tag, or nil if the access may alias any type.
	typeTag          *llvmir.Metadata
	scopes, excluded []*llvmir.Metadata
	isInvariant      bool
}

// aliasingHistory accumulates the alias information of all accesses to one object.
type aliasingHistory struct {
	typeTags         map[int]*llvmir.Metadata
	scopes, excluded map[*llvmir.Metadata]bool
	hasScopeConflict bool
	isInvariant      bool
}

func parseAliasingMetadata(s *site) *aliasingMetadata {
	parsed := aliasingMetadata{isInvariant: s.Metadata["invariant.load"] != nil}
	if tag := s.Metadata["tbaa"]; tag != nil {
		// A tag is {base type, access type, offset}, optionally followed by a flag for constant memory.
		if len(tag.Operands) < 3 || len(tag.Operands[1].Operands) == 0 {
			refuse("this format of !tbaa metadata")
		}
		if tag.Operands[1].Operands[0].String != "omnipotent char" {
			parsed.typeTag = tag
		}
		parsed.isInvariant = parsed.isInvariant || len(tag.Operands) > 3
	}
	if scopes := s.Metadata["alias.scope"]; scopes != nil {
		parsed.scopes = scopes.Operands
	}
	if excluded := s.Metadata["noalias"]; excluded != nil {
		parsed.excluded = excluded.Operands
	}
	if parsed.typeTag == nil && len(parsed.scopes)+len(parsed.excluded) == 0 && !parsed.isInvariant {
		return nil
	}
	return &parsed
}

func (m *machine) checkAliasingMetadata(a *access, o *object, span byteRange) {
	if o.aliasing == nil {
		o.aliasing = &aliasingHistory{
			typeTags: map[int]*llvmir.Metadata{}, scopes: map[*llvmir.Metadata]bool{}, excluded: map[*llvmir.Metadata]bool{},
		}
	}
	history := o.aliasing
	if metadata := a.metadata; metadata != nil {
		m.charge(len(metadata.scopes) + len(metadata.excluded) + span.end - span.start)
		for _, scope := range metadata.scopes {
			history.scopes[scope] = true
			history.hasScopeConflict = history.hasScopeConflict || history.excluded[scope]
		}
		for _, scope := range metadata.excluded {
			history.excluded[scope] = true
			history.hasScopeConflict = history.hasScopeConflict || history.scopes[scope]
		}
		history.isInvariant = history.isInvariant || metadata.isInvariant
		if metadata.typeTag != nil && !history.recordTypeTag(metadata.typeTag, span) {
			m.markUncertain(a.site, "the same bytes are accessed with different !tbaa types")
		}
	}
	if o.isWritten && (history.hasScopeConflict || history.isInvariant) {
		m.markUncertain(a.site, "an access may violate !noalias or !invariant.load metadata")
	}
}

// recordTypeTag reports whether tag is certain to be compatible with the earlier tags of span.
func (h *aliasingHistory) recordTypeTag(tag *llvmir.Metadata, span byteRange) bool {
	isScalar := func(tag *llvmir.Metadata) bool { return tag.Operands[0] == tag.Operands[1] }
	for offset := span.start; offset < span.end; offset++ {
		earlier := h.typeTags[offset]
		if earlier != nil && earlier != tag && (earlier.Operands[1] != tag.Operands[1] || !isScalar(earlier) && !isScalar(tag)) {
			return false
		}
		if earlier == nil || isScalar(earlier) {
			h.typeTags[offset] = tag
		}
	}
	return true
}
