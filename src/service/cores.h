/* How many threads the CPU engine can keep busy. */
#ifndef GPUCOUNT_SERVICE_CORES_H
#define GPUCOUNT_SERVICE_CORES_H

/* The cores that this process may run on, or its CPU quota in cores, rounded up, if that is less. */
int usable_cores(void);

#endif
