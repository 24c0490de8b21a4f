/* route.c - the commands that log in to one host, and which of them may be used
 *
 * libssh gets a host only if each option that may apply is known to be carried over, or to make
 * no difference. So a keyword of some later OpenSSH sends the host to the ssh command.
 */
#include "route.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_TIMEOUT 20

/* What `ssh.client=libssh` does. Auto uses libssh only for the first two. */
enum treatment {
    SAME,    /* it makes no difference to a launch */
    CARRIED, /* it is passed on */
    ROUGHLY, /* it is passed on, but libssh may choose otherwise within it */
    DROPPED, /* it cannot make a wrong host pass */
    REFUSED,
};

struct keyword {
    const char *name;
    enum treatment treatment;
    const char *idle; /* a value with which it makes no difference */
};

/* clang-format off */
static const struct keyword keywords[] = {
    {"ConnectTimeout", CARRIED, NULL}, {"GlobalKnownHostsFile", CARRIED, NULL},
    {"HostName", CARRIED, NULL}, {"IdentitiesOnly", CARRIED, NULL},
    {"IdentityFile", CARRIED, NULL}, {"Port", CARRIED, NULL},
    {"StrictHostKeyChecking", CARRIED, NULL}, {"User", CARRIED, NULL},
    {"UserKnownHostsFile", CARRIED, NULL},

    {"Ciphers", ROUGHLY, NULL}, {"KexAlgorithms", ROUGHLY, NULL}, {"MACs", ROUGHLY, NULL},
    {"ProxyJump", ROUGHLY, "none"},

    {"AddKeysToAgent", SAME, NULL}, {"BatchMode", SAME, NULL},
    {"ChallengeResponseAuthentication", SAME, NULL}, {"ClearAllForwardings", SAME, NULL},
    {"Compression", SAME, NULL}, {"ConnectionAttempts", SAME, NULL},
    {"ControlMaster", SAME, NULL}, {"ControlPersist", SAME, NULL}, {"DynamicForward", SAME, NULL},
    {"EscapeChar", SAME, NULL}, {"ExitOnForwardFailure", SAME, NULL},
    {"FingerprintHash", SAME, NULL}, {"ForwardX11Trusted", SAME, NULL},
    {"GSSAPIAuthentication", SAME, NULL}, {"HashKnownHosts", SAME, NULL},
    {"IgnoreUnknown", SAME, NULL}, {"Include", SAME, NULL}, {"IPQoS", SAME, NULL},
    {"KbdInteractiveAuthentication", SAME, NULL}, {"LocalForward", SAME, NULL},
    {"LogLevel", SAME, NULL}, {"NumberOfPasswordPrompts", SAME, NULL},
    {"PasswordAuthentication", SAME, NULL}, {"Protocol", SAME, NULL},
    {"RemoteCommand", SAME, NULL}, {"RemoteForward", SAME, NULL}, {"RequestTTY", SAME, NULL},
    {"SendEnv", SAME, NULL}, {"ServerAliveCountMax", SAME, NULL},
    {"ServerAliveInterval", SAME, NULL}, {"TCPKeepAlive", SAME, NULL},
    {"UpdateHostKeys", SAME, NULL}, {"VisualHostKey", SAME, NULL},
    {"ForkAfterAuthentication", SAME, NULL}, {"SessionType", SAME, NULL}, {"StdinNull", SAME, NULL},

    {"AddressFamily", DROPPED, "any"}, {"BindAddress", DROPPED, NULL},
    {"BindInterface", DROPPED, NULL}, {"CertificateFile", DROPPED, NULL},
    {"ControlPath", DROPPED, "none"}, {"EnableSSHKeysign", DROPPED, "no"},
    {"ForwardAgent", DROPPED, "no"}, {"ForwardX11", DROPPED, "no"},
    {"GSSAPIDelegateCredentials", DROPPED, "no"}, {"HostbasedAuthentication", DROPPED, "no"},
    {"IdentityAgent", DROPPED, "SSH_AUTH_SOCK"}, {"PKCS11Provider", DROPPED, "none"},
    {"PreferredAuthentications", DROPPED, "publickey"}, {"SetEnv", DROPPED, NULL},
    {"UseKeychain", DROPPED, NULL},

    {"CanonicalizeHostname", REFUSED, "no"}, {"CheckHostIP", REFUSED, "no"},
    {"ProxyCommand", REFUSED, "none"}, {"PubkeyAuthentication", REFUSED, "yes"},
    {"VerifyHostKeyDNS", REFUSED, "no"},
};
/* clang-format on */

#define KEYWORD_COUNT (sizeof(keywords) / sizeof(*keywords))

struct reading {
    const struct policy *policy;
    struct route *route;
    struct ssh_option first[KEYWORD_COUNT]; /* which wins */
    enum treatment worst;
    bool is_blind; /* ssh may by now have read values that we have not */
    struct ssh_option *identities;
    size_t identity_count;
    char *hostname;
};

static size_t find_keyword(const char *name)
{
    size_t i = 0;

    while (i < KEYWORD_COUNT && strcasecmp(keywords[i].name, name) != 0)
        i++;
    return i;
}

static void object(struct reading *reading, const struct ssh_option *option,
                   enum treatment treatment)
{
    if (treatment <= CARRIED || treatment <= reading->worst)
        return;
    reading->worst = treatment;
    free(reading->route->objection);
    reading->route->objection = format("%s in %s%s", option->keyword, option->place,
                                       option->is_certain ? "" : ", under Match");
}

static bool can_pass_on(const struct keyword *keyword, const struct ssh_option *option)
{
    const char *value = option->values[0];

    if (strcmp(keyword->name, "Port") == 0 && (*value == '0' || value[strspn(value, "0123456789")]))
        return false;
    return option->is_certain && !(*value && strchr("+-^", *value));
}

static void take_option(void *arg, const struct ssh_option *line)
{
    struct reading *reading = arg;
    const struct ssh_option *option = &(struct ssh_option){line->keyword, line->values, line->place,
                                                           line->is_certain && !reading->is_blind};
    size_t i = find_keyword(option->keyword);
    const char *value = option->values[0];

    reading->is_blind |= strcmp(line->keyword, SSH_CONFIG_UNREADABLE) == 0;
    if (i == KEYWORD_COUNT) {
        object(reading, option, REFUSED);
        return;
    }
    const struct keyword *keyword = &keywords[i];
    bool is_identity = strcmp(keyword->name, "IdentityFile") == 0;
    bool is_passed_on = keyword->treatment == CARRIED || keyword->treatment == ROUGHLY;
    if (reading->first[i].is_certain && !is_identity)
        return;
    if (!reading->first[i].keyword)
        reading->first[i] = *option;
    if (is_passed_on && !can_pass_on(keyword, option))
        object(reading, option, REFUSED);
    else if (!keyword->idle || strcasecmp(value, keyword->idle) != 0)
        object(reading, option, keyword->treatment);
    if (is_identity) {
        reading->identities =
            must(reallocarray(reading->identities, reading->identity_count + 1, sizeof(*option)));
        reading->identities[reading->identity_count++] = *option;
    }
}

static const struct ssh_option *option_of(const struct reading *reading, const char *keyword)
{
    return &reading->first[find_keyword(keyword)];
}

static const char *value_of(const struct reading *reading, const char *keyword,
                            const char *otherwise)
{
    const struct ssh_option *option = option_of(reading, keyword);

    return option->is_certain ? option->values[0] : otherwise;
}

static bool is_set(const struct reading *reading, const char *keyword)
{
    const struct ssh_option *option = option_of(reading, keyword);

    return option->keyword && (!option->is_certain || strcasecmp(option->values[0], "none") != 0);
}

static bool is_one_of(const char *value, const char *const *list)
{
    while (*list && strcasecmp(value, *list) != 0)
        list++;
    return *list;
}

/* Fills in ~/ and the tokens that we know. Any other is an objection. */
static char *expand(struct reading *reading, const struct ssh_option *option, const char *text,
                    const char *hostname)
{
    const struct policy *policy = reading->policy;
    bool at_home = starts_with(text, "~/");
    char *result = format("%s", at_home ? policy->home : "");

    for (text += at_home; *text; text++) {
        const char *piece = (char[]){*text, '\0'};
        if (*text == '%' && text[1] && strchr("dhu%", text[1])) {
            text++;
            piece = *text == 'd'   ? policy->home
                    : *text == 'h' ? hostname
                    : *text == 'u' ? policy->user
                                   : "%";
        } else if (strchr("%$", *text) || (*text == '~' && !*result)) {
            object(reading, option, REFUSED);
        }
        char *longer = format("%s%s", result, piece);
        free(result);
        result = longer;
    }
    return result;
}

static void add_path(struct reading *reading, const char *name, const struct ssh_option *option,
                     const char *text)
{
    char *path = expand(reading, option, text, reading->hostname);

    words_add(&reading->route->libssh, "%s=%s", name, strcasecmp(path, "none") == 0 ? "" : path);
    free(path);
}

static void add_known_hosts(struct reading *reading, const char *name, const char *keyword,
                            const char *const *defaults)
{
    const struct ssh_option *option = option_of(reading, keyword);

    for (const char *const *path = option->keyword ? option->values : defaults; *path; path++)
        add_path(reading, name, option, *path);
}

static void plan_libssh(struct reading *reading, const struct pmlaunch_host *host)
{
    static const char *const lists[] = {"Ciphers", "KexAlgorithms", "MACs", "ProxyJump"};
    static const char *const yes[] = {"yes", "true", NULL};
    const struct policy *policy = reading->policy;
    struct words *argv = &reading->route->libssh;
    char *port =
        host->port ? format("%u", host->port) : format("%s", value_of(reading, "Port", "22"));

    words_add(argv, "%s", policy->libssh_program);
    words_add(argv, "host=%s", reading->hostname);
    words_add(argv, "port=%s", port);
    words_add(argv, "user=%s", host->user ? host->user : value_of(reading, "User", policy->user));
    if (strcmp(port, "22") == 0)
        words_add(argv, "key-name=%s", reading->hostname);
    else
        words_add(argv, "key-name=[%s]:%s", reading->hostname, port);
    words_add(argv, "timeout=%u", reading->route->timeout);
    words_add(argv, "home=%s", policy->home);
    words_add(argv, "ssh=%s", policy->ssh_program);
    if (policy->identity)
        words_add(argv, "identity=%s", policy->identity);
    for (size_t i = 0; i < reading->identity_count; i++)
        add_path(reading, "identity", &reading->identities[i], reading->identities[i].values[0]);
    if (is_one_of(value_of(reading, "IdentitiesOnly", "no"), yes))
        words_add(argv, "identities-only=");
    add_known_hosts(reading, "known-hosts", "UserKnownHostsFile",
                    (const char *const[]){"~/.ssh/known_hosts", "~/.ssh/known_hosts2", NULL});
    add_known_hosts(
        reading, "site-known-hosts", "GlobalKnownHostsFile",
        (const char *const[]){"/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2", NULL});
    for (size_t i = 0; i < sizeof(lists) / sizeof(*lists); i++)
        if (is_set(reading, lists[i]))
            words_add(argv, "%s=%s", lists[i], option_of(reading, lists[i])->values[0]);
    free(port);
}

/* The first value wins, so the user's arguments come after what must hold and before the rest. */
static void plan_openssh(struct reading *reading, const struct pmlaunch_host *host, bool accept_new)
{
    const struct policy *policy = reading->policy;
    struct words *argv = &reading->route->openssh;
    static const char *const undone[][2] = {{"ForkAfterAuthentication", "no"},
                                            {"RemoteCommand", "none"},
                                            {"SessionType", "default"},
                                            {"StdinNull", "no"}};

    words_add_all(argv, (const char *const[]){policy->ssh_program, "-oBatchMode=yes", NULL});
    words_add(argv, "-oStrictHostKeyChecking=%s", accept_new ? "accept-new" : "yes");
    if (host->user)
        words_add(argv, "-l%s", host->user);
    if (host->port)
        words_add(argv, "-p%u", host->port);
    words_add_all(argv, policy->ssh_args);
    words_add_all(argv, (const char *const[]){"-T", "-oLogLevel=INFO", "-oControlMaster=no",
                                              "-oClearAllForwardings=yes", NULL});
    words_add(argv, "-oConnectTimeout=%u", reading->route->timeout);
    for (size_t i = 0; i < sizeof(undone) / sizeof(*undone); i++)
        if (option_of(reading, undone[i][0])->keyword) /* an older ssh would not know it */
            words_add(argv, "-o%s=%s", undone[i][0], undone[i][1]);
    if (policy->identity)
        words_add(argv, "-i%s", policy->identity);
    words_add_all(argv, (const char *const[]){"--", host->name, NULL});
}

/* A configured `no` would also let a changed key pass, so it counts as accept-new. */
static bool accepts_new_keys(const struct reading *reading)
{
    static const char *const lenient[] = {"accept-new", "no", "off", "false", NULL};

    if (reading->policy->host_keys != KEYS_AS_CONFIGURED)
        return reading->policy->host_keys == KEYS_ACCEPT_NEW;
    return is_one_of(value_of(reading, "StrictHostKeyChecking", "yes"), lenient);
}

void route_plan(struct route *route, const struct policy *policy, const struct pmlaunch_host *host,
                const char *remote_command)
{
    struct reading reading = {
        .policy = policy, .route = route, .is_blind = policy->has_own_command};

    *route = (struct route){.timeout = policy->timeout};
    ssh_config_visit(policy->config, host->name, take_option, &reading);
    reading.hostname = expand(&reading, option_of(&reading, "HostName"),
                              value_of(&reading, "HostName", "%h"), host->name);
    for (char *letter = reading.hostname; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (!route->timeout)
        route->timeout = policy_seconds(value_of(&reading, "ConnectTimeout", ""));
    if (!route->timeout)
        route->timeout = DEFAULT_TIMEOUT;
    route->may_be_proxied =
        is_set(&reading, "ProxyJump") || is_set(&reading, "ProxyCommand") || policy->ssh_args[0];

    bool accept_new = accepts_new_keys(&reading);
    plan_openssh(&reading, host, accept_new);
    words_add(&route->openssh, "%s", remote_command);
    plan_libssh(&reading, host);
    words_add(&route->libssh, "command=%s", remote_command);
    if (policy->client == CLIENT_AUTO || accept_new)
        words_add(&route->libssh, policy->client == CLIENT_AUTO ? "defer=" : "accept-new=");
    if (policy->client == CLIENT_LIBSSH)
        words_clear(&route->openssh);
    if (policy->client == CLIENT_OPENSSH || reading.worst == REFUSED
        || (policy->client == CLIENT_AUTO && route->objection))
        words_clear(&route->libssh);
    free(reading.identities);
    free(reading.hostname);
}

void route_clear(struct route *route)
{
    words_clear(&route->libssh);
    words_clear(&route->openssh);
    free(route->objection);
}
