/* nccl-driver STRIDE,SIZE,FUNCTION,ALGORITHM,PROTOCOL,DATATYPE,COUNT,ROOT...
 *
 * Loads a profiler plugin as NCCL 2.27 does, and raises one worker's events without a GPU. Each argument
 * is a communicator of SIZE workers that are STRIDE apart, and one call on it. Send goes to both neighbours.
 * It prints the worker's rank (RANK or SLURM_PROCID), its host, and the profiler's name and event mask.
 *
 *   DRIVER_REPEAT=N   makes each call N times, and prints the CPU time per event
 *   DRIVER_END=exit   exits with open communicators, after a forked child has done so
 *   DRIVER_END=pause  waits for a signal with open communicators
 *   DRIVER_END=_exit  finalizes, and exits without destructors */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { GROUP = 1 << 0, COLLECTIVE = 1 << 1, POINT_TO_POINT = 1 << 2, PROXY_OPERATION = 1 << 3 };

struct event {
  uint8_t type;
  void *parent;
  int rank;
  union {
    struct {
      uint64_t sequence_number;
      const char *function;
      void *send_buffer, *receive_buffer;
      size_t count;
      int root;
      const char *datatype;
      uint8_t channel_count, warp_count;
      const char *algorithm, *protocol;
    } collective;
    struct {
      const char *function;
      void *buffer;
      const char *datatype;
      size_t count;
      int peer;
    } point_to_point;
  };
};

static struct profiler {
  const char *name;
  int (*init)(void **context, int *mask, const char *name, uint64_t id, int node_count, int size, int rank, void *logger);
  int (*start_event)(void *context, void **handle, struct event *event);
  int (*stop_event)(void *handle);
  int (*record_event_state)(void *handle, int state, void *arguments);
  int (*finalize)(void *context);
} *profiler;
static int event_mask;
static long event_count;

/* The environment has precedence over the file. */
static void load_config_file(const char *path) {
  FILE *file = path ? fopen(path, "r") : NULL;
  char name[256], value[1024];
  while (file && fscanf(file, " %255[^=]=%1023[^\n]", name, value) == 2) setenv(name, value, 0);
}

static void raise_event(void *context, struct event *event) {
  void *handle = NULL;
  profiler->start_event(context, &handle, event);
  if (handle) profiler->stop_event(handle);
  event_count++;
}

static double get_cpu_nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

/* Returns the communicator's context. */
static void *run_call(const char *call, int index, int worker, long repeat_count) {
  int stride, size, root;
  size_t count;
  char function[32], algorithm[32], protocol[32], datatype[32];
  if (sscanf(call, "%d,%d,%31[^,],%31[^,],%31[^,],%31[^,],%zu,%d", &stride, &size, function, algorithm, protocol,
             datatype, &count, &root) != 8) {
    fprintf(stderr, "expected 8 fields in %s\n", call);
    exit(2);
  }
  int rank = worker / stride % size, is_send = !strcmp(function, "Send");
  void *context = NULL;
  if (profiler->init(&context, &event_mask, NULL, (uint64_t)index << 32 | (worker - rank * stride), 1, size, rank, NULL)) exit(3);

  /* Under PXN, a proxy operation has the context of another process. */
  raise_event((void *)8, &(struct event){.type = PROXY_OPERATION});
  raise_event(context, &(struct event){.type = GROUP});
  for (long i = 0; i < repeat_count; i++) {
    if (!is_send && event_mask & COLLECTIVE)
      raise_event(context, &(struct event){COLLECTIVE, NULL, rank,
                                           .collective = {i, function, NULL, NULL, count, root, datatype, 2, 16, algorithm, protocol}});
    for (int peer = rank - 1; is_send && event_mask & POINT_TO_POINT && peer <= rank + 1; peer += 2) {
      if (peer < 0 || peer == size) continue;
      raise_event(context, &(struct event){POINT_TO_POINT, NULL, rank, .point_to_point = {"Send", NULL, datatype, count, peer}});
      raise_event(context, &(struct event){POINT_TO_POINT, NULL, rank, .point_to_point = {"Recv", NULL, datatype, count, peer}});
    }
  }
  return context;
}

int main(int argc, char **argv) {
  load_config_file(getenv("NCCL_CONF_FILE"));
  void *library = dlopen(getenv("NCCL_PROFILER_PLUGIN") ?: "libnccl-profiler.so", RTLD_NOW | RTLD_LOCAL);
  profiler = library ? dlsym(library, "ncclProfiler_v4") : NULL;
  int worker = atoi(getenv("RANK") ?: getenv("SLURM_PROCID"));
  long repeat_count = atol(getenv("DRIVER_REPEAT") ?: "1");
  const char *end = getenv("DRIVER_END") ?: "";

  void *contexts[argc];
  double start_time = get_cpu_nanoseconds();
  for (int i = 1; profiler && i < argc; i++) contexts[i] = run_call(argv[i], i, worker, repeat_count);
  if (repeat_count > 1) fprintf(stderr, "%.1f ns per event\n", (get_cpu_nanoseconds() - start_time) / event_count);
  char host[256];
  gethostname(host, sizeof host);
  printf("%d %s %s %d\n", worker, host, profiler ? profiler->name : "none", event_mask);
  fflush(stdout);

  if (!strcmp(end, "pause")) pause();
  if (!strcmp(end, "exit")) exit(fork() && wait(NULL) < 0);
  for (int i = 1; profiler && i < argc; i++) profiler->finalize(contexts[i]);
  if (!strcmp(end, "_exit")) _exit(0);
  if (library) dlclose(library);
  return 0;
}
