package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
)

// A launch is the input of one work-group of one wavefront.
type launch struct {
	arguments []argument
	image     []byte
}

// An argument is a region of the image, or only the size of one in local memory.
type argument struct{ Kind, Offset, Size, Alignment uint32 }

const (
	valueArgument = iota
	bufferArgument
	localArgument
)

func readLaunch(file *bytes.Reader) (launch, error) {
	var header struct{ ImageSize, ArgumentCount uint32 }
	if err := binary.Read(file, binary.LittleEndian, &header); err != nil {
		return launch{}, fmt.Errorf("reading a launch: %w", err)
	}
	if int64(header.ImageSize)+int64(header.ArgumentCount)*int64(binary.Size(argument{})) > int64(file.Len()) {
		return launch{}, errors.New("a launch is longer than its file")
	}
	l := launch{make([]argument, header.ArgumentCount), make([]byte, header.ImageSize)}
	err := errors.Join(binary.Read(file, binary.LittleEndian, l.arguments), binary.Read(file, binary.LittleEndian, l.image))
	if err != nil {
		return launch{}, fmt.Errorf("reading a launch: %w", err)
	}
	const maxAlignment = 4096
	for _, a := range l.arguments {
		isOutside := a.Kind != localArgument && uint64(a.Offset)+uint64(a.Size) > uint64(len(l.image))
		if isOutside || bits.OnesCount32(a.Alignment) != 1 || a.Alignment > maxAlignment {
			return launch{}, fmt.Errorf("the argument %+v is invalid for an image of %d bytes", a, len(l.image))
		}
	}
	return l, nil
}

// encodeArguments returns the explicit part of the kernel's argument segment. Local arguments start at localAddress.
func (l launch) encodeArguments(imageAddress uint64, localAddress uint32) (segment []byte) {
	const localAlignment = 4096
	for _, a := range l.arguments {
		var value []byte
		switch a.Kind {
		case valueArgument:
			value = l.image[a.Offset:][:a.Size]
		case bufferArgument:
			value = binary.LittleEndian.AppendUint64(nil, imageAddress+uint64(a.Offset))
		case localArgument:
			localAddress += -localAddress % localAlignment
			value, localAddress = binary.LittleEndian.AppendUint32(nil, localAddress), localAddress+a.Size
		}
		segment = append(append(segment, make([]byte, -len(segment)&int(a.Alignment-1))...), value...)
	}
	return segment
}

// buildDispatchPacket returns the start of the HSA dispatch packet, which holds the work-group and grid sizes.
func (o options) buildDispatchPacket() []byte {
	fields := struct {
		Header, Dimensions uint16
		Group              [4]uint16
		Grid               [3]uint32
	}{0, 1, [4]uint16{uint16(o.threadCount), 1, 1}, [3]uint32{uint32(o.threadCount), 1, 1}}
	data, _ := binary.Append(nil, binary.LittleEndian, fields) // It fails only on a type without a fixed size.
	return data
}

// initializeWave returns a wavefront with its registers initialized as the ABI specifies.
func (o options) initializeWave(k *program, l launch) (*wave, error) {
	const maxHiddenBytes = 256 + 8
	deviceMemory := k.memory.clone()
	arguments := l.encodeArguments(deviceMemory.addRegion(l.image), k.LocalSize)
	if k.Preloaded != 0 {
		return nil, errors.New("preloaded arguments are not simulated")
	}
	if extra := int(k.ArgumentSize) - len(arguments); extra < 0 || extra > maxHiddenBytes {
		return nil, fmt.Errorf("the arguments have %d bytes, but the kernel expects %d", len(arguments), k.ArgumentSize)
	}
	// Compilers widen a load of the last argument.
	arguments = append(arguments, bytes.Repeat([]byte{o.fill}, maxHiddenBytes+64)...)

	w := newWave(deviceMemory)
	w.SetPC(k.entry)
	w.SetEXEC(1<<o.threadCount - 1)
	for _, file := range [][]byte{w.SRegFile, w.VRegFile, w.cdna3.LDS()} {
		copy(file, bytes.Repeat([]byte{o.fill}, len(file)))
	}
	offset := 0
	for bit, field := range []struct {
		size    int
		address uint64
	}{{size: 16}, {8, deviceMemory.addRegion(o.buildDispatchPacket())}, {size: 8}, {8, deviceMemory.addRegion(arguments)}} {
		if k.Properties>>bit&1 == 0 {
			continue
		}
		if field.address != 0 {
			binary.LittleEndian.PutUint64(w.SRegFile[offset:], field.address)
		}
		offset += field.size
	}
	userRegisters, groupIDs := int(k.Resources>>1&31), bits.OnesCount32(k.Resources>>7&7)
	clear(w.SRegFile[4*userRegisters:][:4*groupIDs])
	// From gfx90a on the three work-item ids share v0, which makes no difference while y and z are 0.
	itemIDs := int(k.Resources>>11&3) + 1
	for lane := range laneCount {
		registers := w.VRegFile[lane*len(w.VRegFile)/laneCount:]
		clear(registers[:4*itemIDs])
		registers[0] = byte(lane)
	}
	return w, nil
}
