/* Fetches every peer's value through PMIx's direct modex. Prints the rank, the node and the values' sum. */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    pmix_proc_t self, peer;
    pmix_value_t value = {.type = PMIX_UINT32}, *fetched;
    pmix_rank_t rank_count = atoi(getenv("SLURM_NTASKS"));
    unsigned sum = 0;

    if (PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS) return 1;
    value.data.uint32 = self.rank;
    if (PMIx_Put(PMIX_GLOBAL, "rank", &value) != PMIX_SUCCESS || PMIx_Commit() != PMIX_SUCCESS) return 2;
    /* This fence collects no data, so each PMIx_Get must ask the peer's node. */
    if (PMIx_Fence(NULL, 0, NULL, 0) != PMIX_SUCCESS) return 3;
    for (peer = self, peer.rank = 0; peer.rank < rank_count; peer.rank++) {
        if (PMIx_Get(&peer, "rank", NULL, 0, &fetched) != PMIX_SUCCESS) return 4;
        sum += fetched->data.uint32;
    }
    if (PMIx_Fence(NULL, 0, NULL, 0) != PMIX_SUCCESS) return 5;
    printf("%u %s sum=%u\n", self.rank, getenv("SLURMD_NODENAME"), sum);
    return PMIx_Finalize(NULL, 0);
}
