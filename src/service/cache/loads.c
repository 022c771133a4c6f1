/* Makes and frees the groups of loaded blocks. */
#include "service/cache/loads.h"

#include <stdlib.h>

#include "service/service.h"

void loads_add(ChunkLoads **loads, uint32_t block, const LoadedBlock *load)
{
	LoadedBlock **group;

	if (!*loads)
		*loads = service_allocate(1, sizeof(ChunkLoads));
	group = &(*loads)->groups[block / LOAD_GROUP_BLOCKS];
	if (!*group)
		*group = service_allocate(LOAD_GROUP_BLOCKS, sizeof(LoadedBlock));
	(*group)[block % LOAD_GROUP_BLOCKS] = *load;
	block_set_add(&(*loads)->blocks, block);
}

uint32_t loads_limit(ChunkLoads **loads, uint64_t most)
{
	uint32_t kept = 0;

	if (!*loads)
		return 0;
	if (most == 0) {
		for (int group = 0; group < CHUNK_BLOCKS / LOAD_GROUP_BLOCKS; group++)
			if ((*loads)->groups[group])
				free((*loads)->groups[group]);
		free(*loads);
		*loads = NULL;
		return 0;
	}
	for (BlockRun run = {0}; block_set_next_run(&(*loads)->blocks, &run);)
		for (uint32_t block = run.first; block < run.end; block++)
			if (kept < most)
				kept++;
			else
				block_set_remove(&(*loads)->blocks, block);
	return kept;
}
