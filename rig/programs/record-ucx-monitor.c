/* Preloaded under MPICH, which has no monitoring of its own, it logs what a rank sends through UCX,
 * that is, to other nodes. The file ucx.RANK gets "self ADDRESS RANK", and "send ADDRESS RANK BYTES" for
 * each peer. ADDRESS is a worker's UUID. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NEXT(FUNCTION) ((typeof(FUNCTION) *)dlsym(RTLD_NEXT, #FUNCTION))

/* The first fields of ucp_ep_params_t, ucp_request_param_t and ucp_generic_dt_ops_t. */
struct endpoint_parameters { uint64_t field_mask; const char *address; };
struct request_parameters { uint32_t field_mask, flags; void *request, *callback; uint64_t datatype; };
struct datatype_operations {
  void *(*start_pack)(void *context, const void *buffer, size_t count), *start_unpack;
  size_t (*get_packed_size)(void *state);
};
enum { HAS_DATATYPE = 1 << 3, MAX_DATATYPE_COUNT = 1 << 20 };

static struct { uint64_t handle; struct datatype_operations operations; void *context; } datatypes[MAX_DATATYPE_COUNT];
static int datatype_count;

static struct { void *endpoint; uint64_t uuid, bytes; } peers[1024];
static int peer_count;
static uint64_t own_uuid;

/* Skips the address's header, whose length depends on the release. */
static uint64_t read_uuid(const char *address) {
  uint64_t uuid = 0;
  memcpy(&uuid, address + 2, 7);
  return uuid;
}

int ucp_worker_get_address(void *worker, char **address, size_t *length) {
  int status = NEXT(ucp_worker_get_address)(worker, address, length);
  own_uuid = read_uuid(*address);
  return status;
}

int ucp_ep_create(void *worker, const struct endpoint_parameters *parameters, void **endpoint) {
  int status = NEXT(ucp_ep_create)(worker, parameters, endpoint);
  peers[peer_count].endpoint = *endpoint;
  peers[peer_count++].uuid = read_uuid(parameters->address);
  return status;
}

int ucp_dt_create_generic(const struct datatype_operations *operations, void *context, uint64_t *handle) {
  int status = NEXT(ucp_dt_create_generic)(operations, context, handle);
  if (datatype_count == MAX_DATATYPE_COUNT) abort();
  datatypes[datatype_count++] = (typeof(*datatypes)){*handle, *operations, context};
  return status;
}

/* The packing state is leaked, since finishing it would release MPICH's datatype. */
static size_t get_byte_count(const void *buffer, size_t count, const struct request_parameters *parameters) {
  for (int i = datatype_count - 1; parameters->field_mask & HAS_DATATYPE && i >= 0; i--)
    if (datatypes[i].handle == parameters->datatype)
      return datatypes[i].operations.get_packed_size(datatypes[i].operations.start_pack(datatypes[i].context, buffer, count));
  return count;
}

void *ucp_tag_send_nbx(void *endpoint, const void *buffer, size_t count, uint64_t tag,
                       const struct request_parameters *parameters) {
  for (int i = 0; i < peer_count; i++)
    if (peers[i].endpoint == endpoint) peers[i].bytes += get_byte_count(buffer, count, parameters);
  return NEXT(ucp_tag_send_nbx)(endpoint, buffer, count, tag, parameters);
}

__attribute__((destructor)) static void write_log(void) {
  if (!own_uuid) return;
  char name[64], *rank = getenv("PMI_RANK");
  snprintf(name, sizeof name, "ucx.%s", rank);
  FILE *log = fopen(name, "w");
  fprintf(log, "self %lx %s\n", own_uuid, rank);
  for (int i = 0; i < peer_count; i++) fprintf(log, "send %lx %s %lu\n", peers[i].uuid, rank, peers[i].bytes);
  fclose(log);
}
