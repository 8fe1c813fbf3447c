/* The routes of a policy, on the launcher's side. docs/routing.md describes the options. */
#ifndef AMPHIBOX_LAUNCHER_ROUTES_H
#define AMPHIBOX_LAUNCHER_ROUTES_H

#include "common/rules.h"
#include "launcher/launcher.h"

/* routes.c */

/* --route, and then --to or --to-file. */
void routes_add(const char *resource);
void routes_complete(const char *value, bool is_file);

/* After --secure's own. */
void routes_add_folders(void);

/* A resource as RECORD_ROUTE has it. */
char *routes_spell(const char *resource, enum links links);

/* Adds the records, before those of trust. */
void routes_describe(void);

/* Refuses overlaps. The table must be loaded from all the records. */
void routes_check(void);

/* explain.c: prints what the loaded table says of each resource. */

void routes_explain(char *const *resources);

/* grants.c */

/* Makes the table the launcher's own: the grants, less the paths that routes keep from Linux. */
void grants_withhold_routes(void);

/* Until the next call of that function, the table is the one that the sandbox will have. */
void grants_yield_table(const char *records, size_t size);

#endif
