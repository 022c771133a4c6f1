/* Where gpucount enters the planner. */
#ifndef GPUCOUNT_PLANNER_HOOKS_H
#define GPUCOUNT_PLANNER_HOOKS_H

void install_planner_hooks(void);

#endif
