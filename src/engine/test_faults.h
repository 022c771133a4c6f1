/* Lets a test provoke a failure that a healthy machine never shows. */
#ifndef GPUCOUNT_ENGINE_TEST_FAULTS_H
#define GPUCOUNT_ENGINE_TEST_FAULTS_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * True once for each time that a test creates the file $GPUCOUNT_TEST_FAULT_FILE.NAME, and never in a normal build.
 * It is a function, so that its callers, CUDA code among them, are the same in both builds.
 */
bool test_fault_is_due(const char *name);

#ifdef __cplusplus
}
#endif

#endif
