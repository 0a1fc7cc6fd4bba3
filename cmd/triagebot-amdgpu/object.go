package main

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// A descriptor is the amdhsa kernel descriptor. MGPUSim's loader reads it at the wrong offsets.
type descriptor struct {
	LocalSize    uint32
	_            uint32
	ArgumentSize uint32
	_            [40]byte
	Resources    uint32 // COMPUTE_PGM_RSRC2
	Properties   uint16
	Preloaded    uint16
	_            uint32
}

// A program is linked objects, with one kernel. Each of their sections is a region of its memory.
type program struct {
	descriptor
	entry  uint64
	memory memory
}

// An object is an ELF file whose sections have been loaded.
type object struct {
	file    *elf.File
	symbols []elf.Symbol
	// addresses has the address of each section, or 0.
	addresses []uint64
}

// The relocations that calls and references to global variables need.
const (
	absolute64      = 3
	gotRelativeLow  = 8
	gotRelativeHigh = 9
	relativeLow     = 10
	relativeHigh    = 11
)

func linkObjects(paths []string, kernelName string) (*program, error) {
	p, exported := &program{}, map[string]uint64{}
	var objects []object
	for _, path := range paths {
		file, err := elf.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		loaded, err := p.loadSections(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, symbol := range loaded.symbols {
			if address := loaded.findAddress(symbol); address != 0 && elf.ST_BIND(symbol.Info) != elf.STB_LOCAL {
				exported[symbol.Name] = address
			}
		}
		objects = append(objects, loaded)
	}
	if p.entry = exported[kernelName]; p.entry == 0 || exported[kernelName+".kd"] == 0 {
		return nil, fmt.Errorf("no object has the amdhsa kernel %s", kernelName)
	}
	if _, err := binary.Decode(p.memory.sliceFrom(exported[kernelName+".kd"]), binary.LittleEndian, &p.descriptor); err != nil {
		return nil, fmt.Errorf("the descriptor of %s: %w", kernelName, err)
	}
	for _, loaded := range objects {
		for _, section := range loaded.file.Sections {
			if err := p.relocate(loaded, section, exported); err != nil {
				return nil, err
			}
		}
	}
	return p, nil
}

func (p *program) loadSections(file *elf.File) (loaded object, err error) {
	const maxSectionSize = 1 << 20
	if file.Machine != elf.EM_AMDGPU || file.Type != elf.ET_REL {
		return loaded, errors.New("the file is not an unlinked AMDGPU object")
	}
	loaded = object{file: file, addresses: make([]uint64, len(file.Sections))}
	for index, section := range file.Sections {
		if section.Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		if section.Size > maxSectionSize {
			return loaded, fmt.Errorf("the section %s has more than %d bytes", section.Name, maxSectionSize)
		}
		data := make([]byte, section.Size)
		if section.Type != elf.SHT_NOBITS {
			if data, err = section.Data(); err != nil {
				return loaded, err
			}
		}
		loaded.addresses[index] = p.memory.addRegion(data)
	}
	loaded.symbols, err = file.Symbols()
	return loaded, err
}

// findAddress returns 0 if o does not define symbol.
func (o object) findAddress(symbol elf.Symbol) uint64 {
	if int(symbol.Section) >= len(o.addresses) || o.addresses[symbol.Section] == 0 {
		return 0
	}
	return o.addresses[symbol.Section] + symbol.Value
}

// relocate applies section if it has relocations. Those of kernel descriptors are not needed.
func (p *program) relocate(o object, section *elf.Section, exported map[string]uint64) error {
	const descriptorEntry = 5
	switch {
	case section.Type != elf.SHT_RELA && section.Type != elf.SHT_REL: //nolint:misspell // RELA is the ELF name.
		return nil
	case int(section.Info) >= len(o.addresses) || o.addresses[section.Info] == 0:
		return nil
	case section.Type == elf.SHT_REL:
		return errors.New("a relocation without an addend is not simulated")
	}
	relocations := make([]elf.Rela64, min(section.Size, 1<<20)/uint64(binary.Size(elf.Rela64{})))
	if err := binary.Read(section.Open(), binary.LittleEndian, relocations); err != nil {
		return err
	}
	for _, relocation := range relocations {
		kind, index := elf.R_TYPE64(relocation.Info), int(elf.R_SYM64(relocation.Info))-1
		if kind == descriptorEntry {
			continue
		}
		if index < 0 || index >= len(o.symbols) {
			return fmt.Errorf("a relocation in %s has no symbol", section.Name)
		}
		target := o.findAddress(o.symbols[index])
		if target == 0 {
			target = exported[o.symbols[index].Name]
		}
		if target == 0 {
			return fmt.Errorf("the undefined symbol %s is not simulated", o.symbols[index].Name)
		}
		if err := p.applyRelocation(kind, o.addresses[section.Info]+relocation.Off, target, uint64(relocation.Addend)); err != nil {
			return err
		}
	}
	return nil
}

func (p *program) applyRelocation(kind uint32, location, target, addend uint64) error {
	if kind == gotRelativeLow || kind == gotRelativeHigh {
		slot := binary.LittleEndian.AppendUint64(nil, target)
		// Both halves of an address must refer to the same slot.
		index := slices.IndexFunc(p.memory.regions, func(region []byte) bool { return slices.Equal(region, slot) })
		if target = uint64(index+1) << regionBits; index < 0 {
			target = p.memory.addRegion(slot)
		}
	}
	var encoded []byte
	switch distance := target + addend - location; kind {
	case absolute64:
		encoded = binary.LittleEndian.AppendUint64(nil, target+addend)
	case relativeLow, gotRelativeLow:
		encoded = binary.LittleEndian.AppendUint32(nil, uint32(distance))
	case relativeHigh, gotRelativeHigh:
		encoded = binary.LittleEndian.AppendUint32(nil, uint32(distance>>32))
	default:
		return fmt.Errorf("the relocation type %d is not simulated", kind)
	}
	if copy(p.memory.sliceFrom(location), encoded) < len(encoded) {
		return errors.New("a relocation lies outside its section")
	}
	return nil
}
