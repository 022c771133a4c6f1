/* Runs a valid program on the CPU engine in each way that the service may. */
#ifndef GPUCOUNT_TEST_RUN_PROGRAM_H
#define GPUCOUNT_TEST_RUN_PROGRAM_H

#include "program/program.h"

/*
 * Aborts if the ways give different answers, or memory stays reserved. The seed chooses the rows. In one more run,
 * the allocation of that number fails.
 */
void run_program(const Program *program, uint8_t seed, uint8_t failing_allocation);

#endif
