package plan

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
)

const builtinHeaderName = "gpu-builtins.h"

// A builtin is a name that an SDK's header or a device library would define. Each definition
// follows "#define NAME". amdgpu is empty if nvptx serves both, and "-" if there is none.
type builtin struct{ name, nvptx, amdgpu string }

// The definitions assume one workgroup, whose y and z sizes are 1.
var openCLBuiltins = []builtin{
	{"get_global_id", nvptxItemID, amdgpuItemID},
	{"get_local_id", nvptxItemID, amdgpuItemID},
	{"get_global_size", nvptxItemCount, amdgpuItemCount},
	{"get_local_size", nvptxItemCount, amdgpuItemCount},
	{"get_group_id", "(d) ((size_t)0)", ""},
	{"get_num_groups", "(d) ((size_t)1)", ""},
	{"barrier", "(flags) __syncthreads()", "(flags) " + amdgpuBarrier},
	{"min", minimum, ""},
	{"max", maximum, ""},
	{"atomic_add", "(p, x) __sync_fetch_and_add(p, x)", ""},
	{"atomic_inc", "(p) __sync_fetch_and_add(p, 1)", ""},
}

var offloadBuiltins = []builtin{
	{"__forceinline__", " inline __attribute__((always_inline))", ""},
	{"__launch_bounds__", "(...) __attribute__((launch_bounds(__VA_ARGS__)))", "(...)"},
	{"threadIdx", " (gpu_dim3{(unsigned)__nvvm_read_ptx_sreg_tid_x(), 0, 0})", " (gpu_dim3{__builtin_amdgcn_workitem_id_x(), 0, 0})"},
	{"blockDim", " (gpu_dim3{(unsigned)__nvvm_read_ptx_sreg_ntid_x(), 1, 1})", " (gpu_dim3{__builtin_amdgcn_grid_size_x(), 1, 1})"},
	{"blockIdx", " (gpu_dim3{0, 0, 0})", ""},
	{"gridDim", " (gpu_dim3{1, 1, 1})", ""},
	{"warpSize", " 32", " 64"},
	{"__syncthreads", "() __syncthreads()", "() " + amdgpuBarrier},
	{"__syncwarp", "(...) __nvvm_bar_warp_sync((0xffffffff, ##__VA_ARGS__))", "-"},
	{"__ballot_sync", "(mask, p) __nvvm_vote_ballot_sync(mask, p)", "-"},
	{"__all_sync", "(mask, p) __nvvm_vote_all_sync(mask, p)", "-"},
	{"__any_sync", "(mask, p) __nvvm_vote_any_sync(mask, p)", "-"},
	{"__shfl_sync", formatShuffle("idx", "31"), "-"},
	{"__shfl_up_sync", formatShuffle("up", "0"), "-"},
	{"__shfl_down_sync", formatShuffle("down", "31"), "-"},
	{"__shfl_xor_sync", formatShuffle("bfly", "31"), "-"},
	{"atomicAdd", "(p, x) __atomic_fetch_add(p, x, __ATOMIC_RELAXED)", ""},
	{"atomicMin", "(p, x) __atomic_fetch_min(p, x, __ATOMIC_RELAXED)", ""},
	{"atomicMax", "(p, x) __atomic_fetch_max(p, x, __ATOMIC_RELAXED)", ""},
	{"min", minimum, ""},
	{"max", maximum, ""},
}

const (
	nvptxItemID     = "(d) ((size_t)((d) ? 0 : __nvvm_read_ptx_sreg_tid_x()))"
	amdgpuItemID    = "(d) ((size_t)((d) ? 0 : __builtin_amdgcn_workitem_id_x()))"
	nvptxItemCount  = "(d) ((size_t)((d) ? 1 : __nvvm_read_ptx_sreg_ntid_x()))"
	amdgpuItemCount = "(d) ((size_t)((d) ? 1 : __builtin_amdgcn_grid_size_x()))"
	amdgpuBarrier   = `({ __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); __builtin_amdgcn_s_barrier(); ` +
		`__builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"); })`
	minimum = "(a, b) ({ __typeof__((a) + (b)) min_a = (a), min_b = (b); min_b < min_a ? min_b : min_a; })"
	maximum = "(a, b) ({ __typeof__((a) + (b)) max_a = (a), max_b = (b); max_a < max_b ? max_b : max_a; })"
)

// formatShuffle returns the definition of a shuffle of a 32-bit value across a whole warp.
func formatShuffle(mode, clamp string) string {
	return "(mask, x, lane) __builtin_bit_cast(__typeof__(+(x)), __nvvm_shfl_sync_" + mode +
		"_i32(mask, __builtin_bit_cast(int, +(x)), lane, " + clamp + "))"
}

var (
	identifierPattern = lazyregexp.New(`\w+`)
	// ownDefinitionPattern matches a macro, or a function with its result type.
	ownDefinitionPattern = lazyregexp.New(`#\s*define\s+(\w+)|\w[\s*&]+(\w+)\s*\([^(){};]*\)\s*\{`)
	sdkIncludePattern    = lazyregexp.New(`#\s*include\s*[<"](cuda\.h|cuda_runtime\.h|hip/hip_runtime\.h)[>"]`)
)

// withBuiltinHeader returns r with a header that defines the builtins which its source uses and does not define.
func (b BuildPlan) withBuiltinHeader() BuildPlan {
	builtins := map[repro.Language][]builtin{
		repro.OpenCL: openCLBuiltins, repro.CUDA: offloadBuiltins, repro.HIP: offloadBuiltins,
	}[b.Language]
	source := b.Files[0].Content
	if strings.Contains(source, "__cuda_builtin_threadIdx_t") || b.Contains("__clang_cuda_builtin_vars.h") {
		return b // The source is preprocessed, or includes clang's own definitions.
	}
	isNeeded := map[string]bool{}
	for _, name := range identifierPattern().FindAllString(source, -1) {
		isNeeded[name] = true
	}
	for _, match := range ownDefinitionPattern().FindAllStringSubmatch(source, -1) {
		isNeeded[match[1]+match[2]] = false
	}
	header := ""
	for _, entry := range builtins {
		definition := entry.nvptx
		if b.IsAMDGPU() && entry.amdgpu != "" {
			definition = entry.amdgpu
		}
		if isNeeded[entry.name] && definition != "-" {
			header += "#define " + entry.name + definition + "\n"
		}
	}
	if strings.Contains(header, "gpu_dim3") {
		header = "struct gpu_dim3 { unsigned x, y, z; };\n" + header
	}
	addFile := func(name, content string, flags ...string) {
		if !slices.ContainsFunc(b.Files, func(file repro.File) bool { return file.Name == name }) {
			b.Files = append(slices.Clip(b.Files), repro.File{Name: name, Content: content})
			b = b.With(flags...)
		}
	}
	if header != "" {
		addFile(builtinHeaderName, header, "-include", builtinHeaderName)
		b = b.withGap(repro.NewNote(repro.BuiltinsReplaced, builtinHeaderName))
	}
	for _, match := range sdkIncludePattern().FindAllStringSubmatch(source, -1) {
		addFile(match[1], "/* The SDK is not needed. */\n", "-I.")
	}
	return b
}
