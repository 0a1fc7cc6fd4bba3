package main

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var kernelCount = flag.Int("kernels", 12, "the number of random kernels")

const workItemCount = 32

func writeFile(t *testing.T, path string, content []byte) string {
	t.Helper()
	if err := os.WriteFile(path, content, 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func runForOutput(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return out
}

// generateExpression returns a random C expression that has no undefined behavior for any input.
func generateExpression(r *rand.Rand, depth int) string {
	if depth == 0 {
		return chooseRandom(r, "x", "x", "y", "i", "n", "(uint)z", "in[y % 32]", "in[3]", fmt.Sprintf("%du", generateEdgeValue(r)))
	}
	format := chooseRandom(r, "%s + %s", "%s - %s", "%s * %s", "%s & %s", "%s | %s", "%s ^ %s",
		"%s << (%s & 31)", "%s >> (%s & 31)",
		"(uint)((int)%s >> (%s & 31))", "%s < %s ? x : y", "(int)%s > (int)%s ? n : x", "(uint)((ulong)%s * %s >> 32)")
	return fmt.Sprintf("("+format+")", generateExpression(r, depth-1), generateExpression(r, r.IntN(depth)))
}

func generateBody(r *rand.Rand) string {
	text := "uint x = in[i], y = in[i + 32]; ulong z = x;\n"
	for range 3 {
		format := chooseRandom(r, "x = %s; y += %s;\n", "if (%s > x) y ^= %s;\n",
			"for (uint k = %s & 3; k; k--) x += %s;\n", "z = z * %s + %s;\n")
		text += fmt.Sprintf(format, generateExpression(r, r.IntN(3)), generateExpression(r, 2))
	}
	return text + "out[i] = x ^ y ^ (uint)(z >> 32);\n"
}

// simulateKernel builds and simulates an OpenCL kernel with the parameters (out, in, n), and returns the content of out.
func simulateKernel(t *testing.T, clang, cpu, level, statements string, in []byte) ([]byte, error) {
	t.Helper()
	dir := t.TempDir()
	source := writeFile(t, filepath.Join(dir, "k.cl"), []byte("kernel void k(global uint *out, global const uint *in, uint n) {\n"+
		"uint i = __builtin_amdgcn_workitem_id_x();\n"+statements+"}\n"))
	object := filepath.Join(dir, "k.o")
	runForOutput(t, clang, "--target=amdgcn-amd-amdhsa", "-mcpu="+cpu, "-nogpulib", "-w", level, "-c", source, "-o", object)
	const outputSize = 4 * workItemCount
	image := slices.Concat(make([]byte, outputSize), in, []byte{16, 0, 0, 0})
	header, err := binary.Append(nil, binary.LittleEndian, []uint32{
		uint32(len(image)), 3, bufferArgument, 0, outputSize, 8, bufferArgument, outputSize, uint32(len(in)), 8,
		valueArgument, uint32(len(image) - 4), 4, 4,
	})
	if err != nil {
		t.Fatal(err)
	}
	var results bytes.Buffer
	o := options{cpu: cpu, kernel: "k", threadCount: workItemCount, fill: 0x5a}
	if err := runLaunches(o, []string{object}, bytes.NewReader(append(header, image...)), &results); err != nil {
		return nil, err
	}
	return results.Bytes()[:outputSize], nil
}

// The host's compiler and CPU are a reference that is independent of the simulator and of the specs.
func TestRandomKernelsAgreeWithTheHost(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	older, newer := "clang-"+olderRelease.String(), "clang-"+newerRelease.String()
	builds := [][2]string{{older, "gfx803"}, {older, "gfx90a"}, {newer, "gfx900"}, {newer, "gfx942"}}
	simulatedCount := 0
	for range *kernelCount {
		var in []byte
		var listed string
		for range 2 * workItemCount {
			n := generateEdgeValue(r)
			in, listed = binary.LittleEndian.AppendUint32(in, n), fmt.Sprintf("%s%du,", listed, n)
		}
		statements, dir := generateBody(r), t.TempDir()
		host := writeFile(t, filepath.Join(dir, "host.c"), []byte("#include <stdio.h>\n"+
			"typedef unsigned uint; typedef unsigned long long ulong;\n"+
			"uint n = 16, out[32], in[] = {"+listed+"};\n"+
			"int main(void) { for (uint i = 0; i < 32; i++) {"+statements+"} fwrite(out, 4, 32, stdout); }\n"))
		runForOutput(t, "cc", "-std=c99", "-w", host, "-o", host+".out")
		expected := runForOutput(t, host+".out")
		for _, build := range builds {
			switch got, err := simulateKernel(t, build[0], build[1], "-O2", statements, in); {
			case err != nil && strings.Contains(err.Error(), "is not simulated"):
				t.Log(err)
			case err != nil || !bytes.Equal(got, expected):
				t.Errorf("%s: got %x, %v; expected %x\n%s", build, got, err, expected, statements)
			default:
				simulatedCount++
			}
		}
	}
	t.Logf("%d of %d builds ran", simulatedCount, *kernelCount*len(builds))
	if simulatedCount < *kernelCount {
		t.Error("fewer builds were simulated than there are kernels")
	}
}

func TestRejectsUnsupportedKernels(t *testing.T) {
	for expected, statements := range map[string]string{
		"outside the buffers":        "out[i] = in[i + 1000];",
		"v_mul_f32":                  "out[i] = as_uint(as_float(in[i]) * 3.1f);",
		"undefined symbol":           "out[i] = popcount(in[i]);",
		"does not end":               "while (((volatile global uint *)in)[0] != 1) {}",
		"this form of v_add_u32_e32": "out[i] = in[i] + (in[i + 1] >> 8 & 255);",
	} {
		_, err := simulateKernel(t, "clang-"+newerRelease.String(), "gfx900", "-O2", statements, make([]byte, 8*workItemCount))
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", statements, err, expected)
		}
	}
}
