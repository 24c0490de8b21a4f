/* nic_filter.c - the interfaces that the user allows: names and subnets, best first */
#include "plan/nic_filter.h"

#include "base/strv.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

/* Returns the family, or AF_UNSPEC. */
static int parse_address(const char *text, unsigned char address[16])
{
    int family = strchr(text, ':') ? AF_INET6 : AF_INET;

    return inet_pton(family, text, address) == 1 ? family : AF_UNSPEC;
}

static int parse_rule(struct nic_rule *rule, char *text, struct error *err)
{
    char *slash = strchr(text, '/');

    if (slash)
        *slash = '\0';
    rule->family = parse_address(text, rule->address);
    rule->prefix = rule->family == AF_INET ? 32 : 128;
    if (rule->family != AF_UNSPEC && slash
        && text_to_number(slash + 1, 0, rule->prefix, &rule->prefix, err) < 0)
        return error_prefix(err, "bad prefix length for %s", text);
    if (rule->family != AF_UNSPEC)
        return 0;
    if (slash || !*text || strlen(text) >= IF_NAMESIZE || strpbrk(text, " \t:^=*"))
        return error_set(err,
                         "'%s%s%s' is neither an interface's name nor a subnet like 10.1.0.0/16",
                         text, slash ? "/" : "", slash ? slash + 1 : "");
    rule->name = xstrdup(text);
    return 0;
}

int nic_filter_parse(struct nic_filter *filter, const char *text, struct error *err)
{
    struct strv words = {0};
    int result = 0;

    *filter = (struct nic_filter){.hands_off = strcmp(text, "none") == 0};
    if (filter->hands_off || strcmp(text, "auto") == 0)
        return 0;
    strv_add_split(&words, text, ",");
    filter->text = text;
    filter->rules = xcalloc(words.count, sizeof(*filter->rules));
    filter->count = words.count;
    if (!words.count)
        result = error_set(err, "'%s' names no interface", text);
    for (size_t i = 0; result == 0 && i < words.count; i++)
        result = parse_rule(&filter->rules[i], text_trim(words.items[i]), err);
    strv_clear(&words);
    return result;
}

void nic_filter_clear(struct nic_filter *filter)
{
    for (size_t i = 0; i < filter->count; i++)
        free(filter->rules[i].name);
    free(filter->rules);
    *filter = (struct nic_filter){0};
}

static bool is_in_subnet(const struct nic_rule *rule, const char *text)
{
    unsigned char address[16];
    size_t whole = rule->prefix / 8;
    unsigned bits = rule->prefix % 8;

    return parse_address(text, address) == rule->family
           && memcmp(address, rule->address, whole) == 0
           && (!bits || (address[whole] ^ rule->address[whole]) >> (8 - bits) == 0);
}

int nic_filter_match(const struct nic_filter *filter, const char *name, const char *address)
{
    for (size_t i = 0; i < filter->count; i++) {
        const struct nic_rule *rule = &filter->rules[i];
        if (rule->name ? strcmp(rule->name, name) == 0 : is_in_subnet(rule, address))
            return (int)i;
    }
    return -1;
}
