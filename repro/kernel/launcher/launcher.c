/* Launches one kernel several times, each time on its own memory image.

     launcher cuda   KERNEL THREADS JIT_LEVEL RELOAD
     launcher opencl KERNEL THREADS DEVICE    OPTIONS

   It reads the PTX or the OpenCL source from the file "code", and the launches from "launches",
   whose format is in launch.go. It appends each final image to "results", and prints the device's
   description. The drivers are loaded at run time, so that no SDK is needed. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The exit status is the stage that failed. */
enum { LIBRARY_STAGE = 9, DRIVER_STAGE, BUILD_STAGE, LAUNCH_STAGE, EXECUTION_STAGE };
enum { VALUE_ARGUMENT, BUFFER_ARGUMENT, LOCAL_ARGUMENT };
enum { MAX_ARGUMENTS = 64, MAX_IMAGE_SIZE = 16 << 20, DYNAMIC_SHARED_SIZE = 16 << 10 };

static struct { uint32_t image_size, argument_count; } header;
static struct argument { uint32_t kind, offset, size, alignment; } arguments[MAX_ARGUMENTS];
static unsigned char image[MAX_IMAGE_SIZE];
static char code[16 << 20], build_log[1 << 16];
static FILE *launches, *results;
static int stage = DRIVER_STAGE;
static void *driver;

static void check_status(const char *operation, int status) {
  if (!status) return;
  int (*get_error_name)(int, const char **) = driver ? dlsym(driver, "cuGetErrorName") : NULL;
  const char *name = NULL;
  if (get_error_name) get_error_name(status, &name);
  fprintf(stderr, "%s failed: %s (%d)\n%s", operation, name ? name : "error", status, build_log);
  exit(stage);
}

static void *find_symbol(const char *name) {
  void *found = driver ? dlsym(driver, name) : NULL;
  if (!found) {
    fprintf(stderr, "%s\n", dlerror());
    exit(LIBRARY_STAGE);
  }
  return found;
}

/* Every argument is passed as a whole register, which suits each 64-bit ABI that has these drivers. */
typedef uintptr_t word;
#define W(x) ((word)(x))
static word call_driver(const char *name, const word *a) {
  return ((word(*)(word, word, word, word, word, word, word, word, word, word, word))find_symbol(name))(
      a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
}
#define CALL(name, ...) call_driver(#name, (word[11]){__VA_ARGS__})
#define MUST(name, ...) check_status(#name, (int)CALL(name, __VA_ARGS__))

/* Returns 0 after the last launch. */
static int read_launch(void) {
  if (!fread(&header, sizeof header, 1, launches)) return 0;
  if (header.image_size > MAX_IMAGE_SIZE || header.argument_count > MAX_ARGUMENTS ||
      fread(arguments, sizeof *arguments, header.argument_count, launches) != header.argument_count ||
      !fread(image, header.image_size, 1, launches)) {
    fputs("the file \"launches\" is malformed\n", stderr);
    exit(DRIVER_STAGE);
  }
  return 1;
}

static void write_result(void) {
  if (!fwrite(image, header.image_size, 1, results) || fflush(results)) {
    perror("results");
    exit(DRIVER_STAGE);
  }
}

static word find_opencl_device(const char *match) {
  enum { ALL_TYPES = 0xffffffff, DEVICE_NAME = 0x102b, MAX_COUNT = 16 };
  word platforms[MAX_COUNT], devices[MAX_COUNT];
  unsigned platform_count = 0;
  MUST(clGetPlatformIDs, MAX_COUNT, W(platforms), W(&platform_count));
  for (unsigned i = 0; i < platform_count && i < MAX_COUNT; i++) {
    unsigned device_count = 0;
    CALL(clGetDeviceIDs, platforms[i], ALL_TYPES, MAX_COUNT, W(devices), W(&device_count));
    for (unsigned j = 0; j < device_count && j < MAX_COUNT; j++) {
      char name[512] = "";
      CALL(clGetDeviceInfo, devices[j], DEVICE_NAME, sizeof name - 1, W(name));
      if (strstr(name, match)) {
        puts(name);
        return devices[j];
      }
      fprintf(stderr, "found %s\n", name);
    }
  }
  fprintf(stderr, "no OpenCL device is named like %s\n", match);
  exit(DRIVER_STAGE);
}

static void run_opencl(const char *name, size_t thread_count, const char *match, const char *options) {
  enum { READ_WRITE = 1, COPY_HOST = 32, BUILD_LOG = 0x1183 };
  driver = dlopen("libOpenCL.so.1", RTLD_NOW);
  int status;
  word device = find_opencl_device(match), buffers[MAX_ARGUMENTS];
  word context = CALL(clCreateContext, 0, 1, W(&device), 0, 0, W(&status));
  check_status("clCreateContext", status);
  word queue = CALL(clCreateCommandQueue, context, device, 0, W(&status));
  check_status("clCreateCommandQueue", status);

  stage = BUILD_STAGE;
  const char *source = code;
  word program = CALL(clCreateProgramWithSource, context, 1, W(&source), 0, W(&status));
  check_status("clCreateProgramWithSource", status);
  status = CALL(clBuildProgram, program, 1, W(&device), W(options));
  if (status) CALL(clGetProgramBuildInfo, program, device, BUILD_LOG, sizeof build_log - 1, W(build_log));
  check_status("clBuildProgram", status);
  word kernel = CALL(clCreateKernel, program, W(name), W(&status));
  check_status("clCreateKernel", status);

  /* OpenCL has no status that distinguishes a kernel's fault from a lack of resources. */
  stage = LAUNCH_STAGE;
  while (read_launch()) {
    for (unsigned i = 0; i < header.argument_count; i++) {
      struct argument *a = &arguments[i];
      if (a->kind == BUFFER_ARGUMENT) {
        buffers[i] = CALL(clCreateBuffer, context, READ_WRITE | COPY_HOST, a->size, W(image + a->offset), W(&status));
        check_status("clCreateBuffer", status);
        MUST(clSetKernelArg, kernel, i, sizeof(word), W(&buffers[i]));
      } else {
        MUST(clSetKernelArg, kernel, i, a->size, a->kind == VALUE_ARGUMENT ? W(image + a->offset) : 0);
      }
    }
    MUST(clEnqueueNDRangeKernel, queue, kernel, 1, 0, W(&thread_count), W(&thread_count));
    MUST(clFinish, queue);
    for (unsigned i = 0; i < header.argument_count; i++) {
      if (arguments[i].kind != BUFFER_ARGUMENT) continue;
      MUST(clEnqueueReadBuffer, queue, buffers[i], 1, 0, arguments[i].size, W(image + arguments[i].offset));
      MUST(clReleaseMemObject, buffers[i]);
    }
    write_result();
  }
}

static void open_cuda_device(void) {
  enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR };
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  int device, major, minor, version;
  char name[256] = "";
  word context;
  MUST(cuInit, 0);
  MUST(cuDeviceGet, W(&device), 0);
  MUST(cuDeviceGetName, W(name), sizeof name - 1, device);
  MUST(cuDeviceGetAttribute, W(&major), CAPABILITY_MAJOR, device);
  MUST(cuDeviceGetAttribute, W(&minor), CAPABILITY_MINOR, device);
  MUST(cuDriverGetVersion, W(&version));
  printf("%s, compute capability %d.%d, CUDA %d.%d\n", name, major, minor, version / 1000, version % 1000 / 10);
  MUST(cuCtxCreate_v2, W(&context), 0, device);
}

/* Reloading the module resets its global variables. */
static void run_cuda(const char *name, size_t thread_count, int jit_level, int is_reloaded) {
  enum { ERROR_LOG = 5, ERROR_LOG_SIZE, OPTIMIZATION_LEVEL };
  /* The statuses for an illegal address, and from a stack error to an unspecified launch failure. */
  enum { ILLEGAL_ADDRESS = 700, FIRST_EXCEPTION = 714, LAST_EXCEPTION = 719 };
  word module = 0, kernel, memory, addresses[MAX_ARGUMENTS];
  void *parameters[MAX_ARGUMENTS];
  open_cuda_device();
  MUST(cuMemAlloc_v2, W(&memory), MAX_IMAGE_SIZE);
  while (read_launch()) {
    stage = BUILD_STAGE;
    if (module && is_reloaded) MUST(cuModuleUnload, module);
    if (!module || is_reloaded) {
      int options[] = {ERROR_LOG, ERROR_LOG_SIZE, OPTIMIZATION_LEVEL};
      word values[] = {W(build_log), sizeof build_log - 1, jit_level};
      MUST(cuModuleLoadDataEx, W(&module), W(code), 3, W(options), W(values));
      MUST(cuModuleGetFunction, W(&kernel), module, W(name));
    }
    stage = LAUNCH_STAGE;
    for (unsigned i = 0; i < header.argument_count; i++) {
      addresses[i] = memory + arguments[i].offset;
      parameters[i] = arguments[i].kind == VALUE_ARGUMENT ? (void *)(image + arguments[i].offset) : &addresses[i];
    }
    MUST(cuMemcpyHtoD_v2, memory, W(image), header.image_size);
    MUST(cuLaunchKernel, kernel, 1, 1, 1, thread_count, 1, 1, DYNAMIC_SHARED_SIZE, 0, W(parameters));
    int status = CALL(cuCtxSynchronize, 0);
    if (status == ILLEGAL_ADDRESS || (status >= FIRST_EXCEPTION && status <= LAST_EXCEPTION)) stage = EXECUTION_STAGE;
    check_status("the kernel", status);
    MUST(cuMemcpyDtoH_v2, W(image), memory, header.image_size);
    write_result();
  }
}

int main(int argc, char **argv) {
  FILE *source = fopen("code", "r");
  launches = fopen("launches", "r");
  results = fopen("results", "w");
  if (argc != 6 || !source || !launches || !results || !fread(code, 1, sizeof code - 1, source)) {
    fputs("expected 5 arguments, and the files \"code\" and \"launches\"\n", stderr);
    return DRIVER_STAGE;
  }
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (!strcmp(argv[1], "cuda")) run_cuda(argv[2], atoi(argv[3]), atoi(argv[4]), atoi(argv[5]));
  else run_opencl(argv[2], atoi(argv[3]), argv[4], argv[5]);
  return 0;
}
