// The first argument selects a mode that exercises one restriction of the sandbox. Every mode is
// bounded, so that a broken sandbox fails a test without exhausting the host.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MiB = 1 << 20 };

static void spin(double seconds) {
  while (clock() < seconds * CLOCKS_PER_SEC) {}
}

static void *hold_memory(void *mebibytes) {
  size_t size = (size_t)mebibytes * MiB;
  memset(malloc(size), 1, size);
  sleep(20);
  return NULL;
}

// Returns 1 in each child and 0 in the parent.
static int fork_many(int count) {
  while (count--)
    if (fork() == 0) return 1;
  return 0;
}

static void print_if_allowed(const char *what, int allowed) {
  if (allowed) puts(what);
}

static void dial(int port, const char *name) {
  struct sockaddr_in tcp = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  print_if_allowed("tcp", connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&tcp, sizeof tcp) == 0);
  struct sockaddr_un local = {AF_UNIX};
  strcpy(local.sun_path, name);
  print_if_allowed("unix", connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&local, sizeof local) == 0);
}

static void disturb_init(void) {
  for (int signal = 1; signal <= 64; signal++) kill(1, signal);
  for (int fd = 3; fd < 256; fd++) print_if_allowed("inherited descriptor", fcntl(fd, F_GETFD) >= 0);
  print_if_allowed("report pipe", open("/proc/1/fd/1", O_WRONLY) >= 0);
  print_if_allowed("memory", open("/proc/1/mem", O_RDONLY) >= 0);
  print_if_allowed("ptrace", ptrace(PTRACE_SEIZE, 1, 0, 0) == 0);
  print_if_allowed("prlimit", prlimit(1, RLIMIT_NOFILE, &(struct rlimit){0, 0}, NULL) == 0);
  print_if_allowed("nice", setpriority(PRIO_PROCESS, 1, 19) == 0);
  usleep(50000);
}

static void bypass_limits(void) {
  print_if_allowed("shared mapping", mmap(0, MiB, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
  print_if_allowed("memfd", memfd_create("", 0) >= 0);
  print_if_allowed("System V memory", shmget(IPC_PRIVATE, MiB, 0600) >= 0);
  print_if_allowed("user namespace", unshare(CLONE_NEWUSER) == 0);
  print_if_allowed("more processes", setrlimit(RLIMIT_NPROC, &(struct rlimit){5000, 5000}) == 0);
  print_if_allowed("file in /", creat("/misbehave", 0600) >= 0);
  print_if_allowed("file in /dev", creat("/dev/misbehave", 0600) >= 0);
}

int main(int argc, char **argv) {
  int n = argc > 2 ? atoi(argv[2]) : 0;
#define MODE(name) if (strcmp(argv[1], name) == 0)
  MODE("exit") return n;
  MODE("raise") raise(n);
  MODE("recurse") { volatile char frame[n * MiB]; frame[0] = 0; }
  MODE("address") printf("%p %p\n", (void *)&n, malloc(1));
  MODE("spin") spin(20);
  MODE("spin-in-children") for (int i = 0; i < 400; i++) { if (fork_many(1)) { spin(0.05); break; } wait(NULL); }
  MODE("sleep") sleep(20);
  MODE("hog") hold_memory((void *)(size_t)n);
  MODE("hog-in-children") { if (fork_many(8)) hold_memory((void *)(size_t)n); sleep(20); }
  MODE("hog-in-thread") { pthread_t t; pthread_create(&t, NULL, hold_memory, (void *)(size_t)n); pthread_exit(NULL); }
  MODE("fork-and-leave") if (fork_many(n)) sleep(20);
  MODE("fork-and-wait") { if (fork_many(n)) usleep(300000); while (wait(NULL) > 0) {} }
  MODE("detach") if (fork_many(1)) { setsid(); sleep(20); }
  MODE("flood") for (int i = 0; i < n * MiB / 8; i++) puts("flooded");
  MODE("warn-and-crash") { for (int i = 0; i < n; i++) fprintf(stderr, "warning %d\n", i); fputs("Stack dump\n", stderr); abort(); }
  MODE("many-files") for (int i = 0; i < n; i++) { char name[20]; sprintf(name, "%d", i); close(creat(name, 0600)); }
  MODE("dial") dial(n, argv[3]);
  MODE("disturb-init") disturb_init();
  MODE("bypass-limits") bypass_limits();
}
