/* A job's spill file is not one of PostgreSQL's temporary files, so the backend accounts for it as they are. */
#ifndef GPUCOUNT_CLIENT_SPILL_LOG_H
#define GPUCOUNT_CLIENT_SPILL_LOG_H

/* Counts it in pg_stat_database, and logs it as log_temp_files asks. 0 stands for no file. */
void log_spill(uint64 bytes);

#endif
