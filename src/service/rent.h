/*
 * When to cache the columns of a query that an index serves for less than reading the table once, but for more than
 * the cache would. Nobody knows how often it will come. So each run that goes without the cache pays what that
 * costs it into an account, and the columns are cached once the account has nearly paid for reading them: the
 * ski-rental rule. The accounts are here, so that the runs of all connections add up.
 */
#ifndef GPUCOUNT_SERVICE_RENT_H
#define GPUCOUNT_SERVICE_RENT_H

#include "protocol/table_scans.h"

/* An account is for a job's tables and columns. Its key is this, folded over the tables from 0. */
uint64_t rent_key(uint64_t key, const DecodedScan *table, int job_columns);
/* `share` is as in MESSAGE_RENT. Returns whether the job is to read the blocks now. */
bool rent_pay(uint64_t key, uint32_t share);
/* A job has had no need to pay. */
void rent_close_account(uint64_t key);

#endif
