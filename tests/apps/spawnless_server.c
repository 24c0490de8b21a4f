/* spawnless_server.c - a PMIx server that lets tools in, and can do nothing for them
 *
 * It prints "up", and serves until its standard input ends.
 */
#include <pmix_server.h>
#include <stdio.h>

static void on_tool(pmix_info_t *info, size_t count, pmix_tool_connection_cbfunc_t answer,
                    void *arg)
{
    answer(PMIX_SUCCESS, &(pmix_proc_t){"tool", 0}, arg);
}

int main(void)
{
    static pmix_server_module_t module = {.tool_connected = on_tool};
    pmix_info_t info = {.key = PMIX_SERVER_TOOL_SUPPORT, .value = {PMIX_BOOL, {.flag = true}}};

    if (PMIx_server_init(&module, &info, 1) != PMIX_SUCCESS)
        return 1;
    puts("up");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    PMIx_server_finalize();
    return 0;
}
