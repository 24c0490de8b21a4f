/* defaults.c - give effect to the settings that stand for options, wherever they were set */
#include "cli/defaults.h"

#include "base/env.h"
#include "base/textfile.h"
#include "cli/envfile.h"

#include <stdlib.h>

static int apply_option(struct cli *cli, const struct option *option, struct error *err)
{
    static const char *const answers[] = {"no", "yes", "false", "true", "off",
                                          "on", "0",   "1",     NULL};
    const struct settings *settings = cli->config.settings;
    const char *value = settings_get(settings, option->setting);
    unsigned answer = 1;

    if (!option->value && settings_get_choice(settings, option->setting, answers, &answer, err) < 0)
        return -1;
    if (value && answer % 2 && option->take(cli, option, value, err) < 0)
        return error_prefix(err, "%s", settings_origin(settings, option->setting));
    return 0;
}

static int exclude(struct config *config, const char *list, struct error *err)
{
    return hosts_parse(&config->excluded_hosts, list, err);
}

static int read_default_env(struct config *config, const char *path, struct error *err)
{
    if (*path != '/')
        return error_set(err, "'%s' is not an absolute path", path);

    char *text = textfile_read(path, err);
    int result = text ? envfile_parse(text, path, &config->default_env, err) : -1;

    free(text);
    return result;
}

static int note_dropped(struct config *config, const char *list, struct error *err)
{
    strv_add_split(&config->dropped_env, list, ", \t");
    return 0;
}

static int pass_on(struct config *config, const char *list, struct error *err)
{
    struct strv names = {0};

    strv_add_split(&names, list, ", \t");
    for (const char *const *entry = env_of_process(); *entry; entry++)
        if (env_name_matches(*entry, strv_array(&names)) && env_get(entry, *entry)
            && !env_get(strv_array(&config->user_env), *entry))
            env_put(&config->user_env, *entry);
    strv_clear(&names);
    return 0;
}

int defaults_apply(struct cli *cli, struct error *err)
{
    static const struct {
        const char *key;
        int (*apply)(struct config *config, const char *value, struct error *err);
    } rules[] = {
        {"exclude", exclude},
        {"env.defaults", read_default_env},
        {"env.drop", note_dropped},
        {"env.pass", pass_on},
    };
    struct config *config = &cli->config;

    for (const struct option *option = options; option->names[0]; option++)
        if (option->setting && option->take && apply_option(cli, option, err) < 0)
            return -1;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        const char *value;
        const char *origin;
        for (size_t n = 0; (value = config_get_nth(config, rules[i].key, n, &origin)); n++)
            if (rules[i].apply(config, value, err) < 0)
                return error_prefix(err, "%s", origin);
    }
    return 0;
}
