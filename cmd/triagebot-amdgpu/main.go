// Command triagebot-amdgpu runs one wavefront of an AMDGPU kernel on MGPUSim's decoder and ALU.
//
//	triagebot-amdgpu -cpu gfx900 -kernel test_kernel -threads 64 -fill 90 launches results kernel.o callee.o
//
// The objects are unlinked, and are built for amdhsa. The first file has the arguments and the memory image
// of each launch, as triagebot's package kernel writes them. Each final image is appended to the second.
//
// MGPUSim silently computes wrong results for some instructions, which would be misread as a miscompile.
// Only the instructions in verified.txt are therefore executed. Any other exits with status 1.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
)

// options are the same for every launch.
type options struct {
	cpu, kernel string
	threadCount int
	fill        byte
}

func main() {
	var o options
	flag.StringVar(&o.cpu, "cpu", "", "the processor that the objects are for, of the gfx8 or gfx9 family")
	flag.StringVar(&o.kernel, "kernel", "", "the name of the kernel")
	flag.IntVar(&o.threadCount, "threads", 1, "the number of work-items, at most 64")
	fill := flag.Uint("fill", 0, "the byte in all registers, local memory and hidden arguments that a launch does not define")
	flag.Parse()
	o.fill = byte(*fill)
	if err := runFiles(o, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runFiles(o options, paths []string) error {
	if len(paths) < 3 || o.threadCount < 1 || o.threadCount > laneCount {
		return errors.New("usage: triagebot-amdgpu -cpu CPU -kernel NAME [-threads 1..64] [-fill BYTE] LAUNCHES RESULTS OBJECT [OBJECT]")
	}
	launches, err := os.ReadFile(paths[0])
	if err != nil {
		return err
	}
	results, err := os.Create(paths[1])
	if err != nil {
		return err
	}
	return errors.Join(runLaunches(o, paths[2:], bytes.NewReader(launches), results), results.Close())
}

func runLaunches(o options, objectPaths []string, launches *bytes.Reader, results io.Writer) error {
	if !strings.HasPrefix(o.cpu, "gfx8") && !strings.HasPrefix(o.cpu, "gfx9") {
		return fmt.Errorf("only gfx8 and gfx9 are simulated, not %q", o.cpu)
	}
	p, err := linkObjects(objectPaths, o.kernel)
	if err != nil {
		return err
	}
	for launches.Len() > 0 {
		l, err := readLaunch(launches)
		if err != nil {
			return err
		}
		w, err := o.initializeWave(p, l)
		if err != nil {
			return err
		}
		if err := w.run(); err != nil {
			return err
		}
		if _, err := results.Write(l.image); err != nil {
			return err
		}
	}
	return nil
}
