/*
 * Turns the Datums of a batch's column into the engine's integers. A value that the dictionary has costs no
 * message, since the backend looks it up in the shared file; the others are sent in bulk.
 */
#ifndef GPUCOUNT_CLIENT_INTERNER_H
#define GPUCOUNT_CLIENT_INTERNER_H

#include "client/job_client.h"

/* A dictionary as the backend sees it. */
typedef struct DictionaryView {
	MappedFile file;
	uint32 count;
} DictionaryView;

/*
 * Before the first row. It borrows the types, and takes a key for each column that needs one. The dictionaries
 * outlast the client: they stay in the memory context that is current now.
 */
void client_use_types(JobClient *client, const StoredType *types, const DictionaryKey *keys);

/* For rows that put_datum() has just filled. Some get their ids only from client_settle_ids(). */
void client_encode(JobClient *client, int column, uint32 first_row, uint32 rows);
void client_settle_ids(JobClient *client);

/* After the last row: has every id of the job, and at least `least_count` that the service has spoken of. */
const DictionaryView *client_dictionary(JobClient *client, int column, uint32 least_count);
/* For a job in the service: as in patterns.h. The result is that of client_held_tables(). */
HeldTables *client_match(JobClient *client, int column, uint32 count, const StringInfoData *pieces);

#endif
