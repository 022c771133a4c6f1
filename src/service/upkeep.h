/* What the service does between queries: it forgets dropped tables, and gives free memory back to the system. */
#ifndef GPUCOUNT_SERVICE_UPKEEP_H
#define GPUCOUNT_SERVICE_UPKEEP_H

/* Call it once, before any other thread starts and before the engine is opened. */
void upkeep_start(void);

#endif
