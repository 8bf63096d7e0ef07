#include "table/where.h"

bool where_apply(baton_scan *scan, const baton_table *table, struct words conditions)
{
    if (conditions.count == 0)
        return true;
    baton_program *filter = baton_program_new();
    for (size_t i = 0; i < conditions.count; i++)
        baton_program_where(filter, table, conditions.items[i]);
    bool is_valid = baton_program_finish(filter) == BATON_OK;
    if (is_valid)
        baton_scan_filter(scan, filter);
    else
        cli_fail(EXIT_WRONG_CALL, "--where: %s", baton_program_error(filter));
    baton_program_free(filter);
    return is_valid;
}
