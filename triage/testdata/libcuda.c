/* A mock of NVIDIA's driver, with the prototypes and the error messages of version 580. It does not run PTX.
   It computes the kernels in testdata/gpu on the host, and is wrong where an H200 is, given the same instructions.
   The environment variable FAULT selects a further behavior. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned long long address;
static const char *ptx, *kernel;
static uintptr_t jit_level;
static int pending_status;

static int has_fault(const char *name) { return !strcmp(getenv("FAULT"), name); }
/* Unlike the new release, the old clang omits this comment, and the old llc loads a pair of bytes as a vector. */
static int is_old_release(void) { return !strstr(ptx, "Begin function") || strstr(ptx, "ld.param.v2.u8"); }

int cuGetErrorName(int status, const char **name) {
  *name = status == 304 ? "CUDA_ERROR_OPERATING_SYSTEM" : status == 218 ? "CUDA_ERROR_INVALID_PTX" :
          status == 700 ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "CUDA_ERROR_INVALID_VALUE";
  return 0;
}
int cuInit(unsigned flags) { return has_fault("no-start") ? 304 : flags; }
int cuDeviceGet(int *device, int ordinal) { *device = 0; return ordinal; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "Mock GPU"); return device; }
int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = attribute == 75 ? 9 : 0; return device; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuCtxCreate_v2(void **context, unsigned flags, int device) { *context = &ptx; return flags | device; }
int cuCtxSynchronize(void) { return pending_status; }
int cuMemAlloc_v2(address *to, size_t size) { *to = (address)aligned_alloc(256, size); return 0; }
int cuMemcpyHtoD_v2(address to, const void *from, size_t size) { memcpy((void *)to, from, size); return 0; }
int cuMemcpyDtoH_v2(void *to, address from, size_t size) { memcpy(to, (void *)from, size); return 0; }

int cuModuleLoadDataEx(void **module, const void *image, unsigned count, int *options, void **values) {
  if (count != 3 || options[0] != 5 || options[1] != 6 || options[2] != 7) return 1;
  *module = &ptx, ptx = image, jit_level = (uintptr_t)values[2];
  if (!has_fault("too-old") && !(has_fault("only-old-release") && !is_old_release())) return 0;
  snprintf(values[0], (uintptr_t)values[1], "ptxas fatal   : SM version specified by .target is higher than default SM version assumed");
  return 218;
}

int cuModuleGetFunction(void **function, void *module, const char *name) {
  char entry[256];
  snprintf(entry, sizeof entry, ".entry %s(", name);
  *function = module, kernel = name;
  return !strstr(ptx, entry);
}

static void run_widen(unsigned thread_count, void **arguments) {
  double *out = *(double **)arguments[0];
  int8_t *pair = arguments[1];
  int is_miscompiled = !strstr(ptx, "ld.param.v2.u8") && !strstr(ptx, "ld.param.v2.b8");
  if (has_fault("jit-bug")) is_miscompiled = jit_level > 0 && !is_old_release();
  if (has_fault("only-old-release")) is_miscompiled = !strstr(ptx, ".target sm_70");
  if (has_fault("none-wrong") || has_fault("illegal-address") || has_fault("stray-write")) is_miscompiled = 0;
  for (unsigned id = 0; id < thread_count && id < *(unsigned *)arguments[2]; id++)
    out[2 * id] = pair[0], out[2 * id + 1] = is_miscompiled ? 0 : pair[1];
  if (has_fault("illegal-address") && !is_old_release()) pending_status = 700;
  if (has_fault("stray-write") && !is_old_release()) out[-1] = 0;
}

/* Each row has the argument and the result of convert. */
static void run_caller(unsigned thread_count, uint64_t (*rows)[2]) {
  int is_miscompiled = strstr(ptx, ".target sm_90") && (thread_count > 1 || !has_fault("only-in-warp"));
  for (unsigned id = 0; id < thread_count; id++) rows[id][1] = !rows[id][0] ? 0 : is_miscompiled ? 0x3f80 : 0xbf80;
}

static void run_multiply(void **arguments) {
  float *a = *(float **)arguments[0], *b = *(float **)arguments[1], *d = *(float **)arguments[2];
  memset(d, 0, 256 * sizeof *d);
  for (int index = 0; index < 256; index++)
    for (int k = 0; k < 8 && (index % 16 < 8 || !has_fault("half-fragment") || !is_old_release()); k++)
      d[index] += a[index / 16 * 8 + k] * b[k * 16 + index % 16];
}

int cuLaunchKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared_size, void *stream, void **arguments, void **extra) {
  if (function != &ptx || gx * gy * gz * by * bz != 1 || stream || extra) return 1;
  if (!strcmp(kernel, "probe")) **(int **)arguments[0] = 42;
  else if (!strcmp(kernel, "widen")) run_widen(bx, arguments);
  else if (!strcmp(kernel, "test_kernel") && strstr(ptx, ") convert(")) run_caller(bx, *(void **)arguments[0]);
  else if (!strcmp(kernel, "multiply") && bx == 32) run_multiply(arguments);
  else return 1;
  return 0;
}
