/* A site's profiler plugin for NCCL, which enables no event. */
static int succeed(void) { return 0; }

struct {
  const char *name;
  int (*functions[5])(void);
} ncclProfiler_v4 = {"site", {succeed, succeed, succeed, succeed, succeed}};
