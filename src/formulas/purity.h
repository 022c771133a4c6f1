/* Which expressions give the same for the same arguments, to any role and in any later query. */
#ifndef GPUCOUNT_FORMULAS_PURITY_H
#define GPUCOUNT_FORMULAS_PURITY_H

#include "nodes/primnodes.h"

/* That is so as long as the settings below stay the same. A user's function never is, whatever it declares. */
bool is_pure(Expr *expression);
const char *settings_of_pure_functions(void);

#endif
