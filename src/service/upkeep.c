#include "service/upkeep.h"

#include <malloc.h>

void upkeep_start(void)
{
	/* Reuse work memory between queries: faulting it in anew costs as much as counting. */
	mallopt(M_MMAP_THRESHOLD, 32 << 20);
	mallopt(M_TRIM_THRESHOLD, 64 << 20);
}
