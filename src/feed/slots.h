/* Feeds a job from the executor's tuples. */
#ifndef GPUCOUNT_FEED_SLOTS_H
#define GPUCOUNT_FEED_SLOTS_H

#include "client/job_client.h"
#include "types/integer_types.h"

static inline void feed_slot(JobClient *client, TupleTableSlot *slot, const int *widths)
{
	uint32 row = client_new_row(client);

	slot_getsomeattrs(slot, (int)client->program.columns);
	for (int c = 0; c < (int)client->program.columns; c++)
		plain_put(&client->columns[c], row, datum_to_integer(slot->tts_values[c], widths[c]), slot->tts_isnull[c]);
}

#endif
