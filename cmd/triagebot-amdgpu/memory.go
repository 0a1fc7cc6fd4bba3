package main

import (
	"slices"

	"github.com/sarchlab/akita/v4/mem/vm"
)

// regionBits spaces regions so far apart that no 32-bit index reaches from one into the next.
const regionBits = 40

// A memory holds the buffers of a launch. MGPUSim's interface returns no errors, so an out-of-bounds access panics.
type memory struct{ regions [][]byte }

func (m *memory) addRegion(data []byte) (address uint64) {
	m.regions = append(m.regions, data)
	return uint64(len(m.regions)) << regionBits
}

// sliceFrom returns the bytes from address to the end of its region, or nil.
func (m *memory) sliceFrom(address uint64) []byte {
	region, offset := address>>regionBits-1, address&(1<<regionBits-1)
	if region >= uint64(len(m.regions)) || offset > uint64(len(m.regions[region])) {
		return nil
	}
	return m.regions[region][offset:]
}

func (m *memory) clone() *memory {
	cloned := &memory{}
	for _, region := range m.regions {
		cloned.addRegion(slices.Clone(region))
	}
	return cloned
}

func (m *memory) sliceRegion(address, size uint64) []byte {
	data := m.sliceFrom(address)
	if size > uint64(len(data)) {
		panic("an access outside the buffers")
	}
	return data[:size]
}

func (m *memory) Read(_ vm.PID, address, size uint64) []byte {
	return slices.Clone(m.sliceRegion(address, size))
}

func (m *memory) Write(_ vm.PID, address uint64, data []byte) {
	copy(m.sliceRegion(address, uint64(len(data))), data)
}
