/* known_hosts.c - decide whether a server's key is the host's, as OpenSSH would
 *
 * libssh's own check accepts a key that is revoked, and a host that a pattern negates.
 */
#include "known_hosts.h"

#include "../pattern.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* In OpenSSH's order of preference. */
static const struct {
    const char *key_type, *algorithms;
} kinds[] = {
    {"ssh-ed25519 ", "ssh-ed25519"},
    {"ecdsa-sha2-nistp256 ", "ecdsa-sha2-nistp256"},
    {"ecdsa-sha2-nistp384 ", "ecdsa-sha2-nistp384"},
    {"ecdsa-sha2-nistp521 ", "ecdsa-sha2-nistp521"},
    {"ssh-rsa ", "rsa-sha2-512,rsa-sha2-256"},
};

/* Given no key, libssh fails if the hash matches and says "again" if it does not. */
static bool matches_hash(const char *name, const char *hash)
{
    struct ssh_knownhosts_entry *entry = NULL;

    return !strpbrk(hash, ",*?") && ssh_known_hosts_parse_line(name, hash, &entry) != SSH_AGAIN;
}

static bool is_listed(const char *name, const char *list)
{
    if (*list == '|')
        return matches_hash(name, list);

    char *copy = must(strdup(list));
    struct words patterns = {0};

    for (char *letter = copy; *letter; letter++)
        *letter = (char)(*letter == ',' ? ' ' : tolower((unsigned char)*letter));
    words_add_split(&patterns, copy);

    bool found = matches_patterns(name, words_array(&patterns));
    words_clear(&patterns);
    free(copy);
    return found;
}

static void take_fields(struct known_hosts *known, const struct client *client,
                        const struct words *fields)
{
    const char *const *field = words_array(fields);
    const char *marker = fields->count && field[0][0] == '@' ? *field++ : NULL;

    if (fields->count < (marker ? 4 : 3) || field[0][0] == '#')
        return;

    const char *name = client_get(client, "key-name");
    bool is_own = is_listed(name, field[0]);
    bool is_portless = *name == '[' && is_listed(client->host, field[0]);
    if (marker && (is_own || is_portless) && client_get(client, "defer"))
        client_fail("a %s line in known_hosts needs the ssh command", marker);
    if (marker ? strcmp(marker, "@revoked") == 0 : is_own || is_portless)
        words_add(marker   ? &known->revoked
                  : is_own ? &known->own
                           : &known->portless,
                  "%s %s", field[1], field[2]);
}

static void read_files(struct known_hosts *known, const struct client *client, const char *name)
{
    char *line = NULL;
    size_t size = 0;
    const char *path;

    for (size_t position = 0; (path = client_next(client, name, &position));) {
        FILE *file = fopen(path, "re");

        for (unsigned number = 1; file && getline(&line, &size, file) >= 0; number++) {
            struct words fields = {0};
            size_t own = known->own.count;
            line[strcspn(line, "\r\n")] = '\0';
            words_add_split(&fields, line);
            take_fields(known, client, &fields);
            words_clear(&fields);
            if (known->own.count > own)
                words_add(&known->places, "%s:%u", path, number);
        }
        if (file)
            fclose(file);
    }
    free(line);
}

void known_hosts_read(struct known_hosts *known, const struct client *client)
{
    *known = (struct known_hosts){0};
    read_files(known, client, "known-hosts");
    read_files(known, client, "site-known-hosts");
    if (!known->own.count && !known->portless.count && client_get(client, "defer"))
        client_fail("a host that is not in known_hosts needs the ssh command");
}

static bool has(const struct words *keys, const char *key, bool (*like)(const char *, const char *))
{
    for (size_t i = 0; i < keys->count; i++)
        if (like(keys->items[i], key))
            return true;
    return false;
}

static bool equals(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

char *known_hosts_algorithms(const struct known_hosts *known)
{
    const struct words *keys = known->own.count ? &known->own : &known->portless;
    struct words names = {0};

    for (int is_known = 1; is_known >= 0; is_known--)
        for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
            if (has(keys, kinds[i].key_type, starts_with) == is_known)
                words_add(&names, "%s", kinds[i].algorithms);

    char *list = words_join(words_array(&names), ",");
    words_clear(&names);
    return list;
}

/* Other hosts' clients append at the same time, so the line is one write. */
static void remember(const struct client *client, const char *key)
{
    const char *path = client_get(client, "known-hosts"); /* empty for none */
    char *folder = format("%s/.ssh", client_get(client, "home"));
    char last = '\n';

    mkdir(folder, 0700);
    free(folder);

    int fd = *path ? open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd >= 0 && lseek(fd, -1, SEEK_END) >= 0 && read(fd, &last, 1) < 1)
        last = '\n';

    char *line = format("%s%s %s\n", last == '\n' ? "" : "\n", client_get(client, "key-name"), key);
    if (*path && (fd < 0 || write(fd, line, strlen(line)) < 0))
        fprintf(stderr, "cannot add the host's key to %s: %s\n", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    free(line);
}

void known_hosts_verify(const struct known_hosts *known, const struct client *client)
{
    const char *name = client_get(client, "key-name");
    ssh_key offered = NULL;
    char *base64 = NULL;

    if (ssh_get_server_publickey(client->session, &offered) != SSH_OK
        || ssh_pki_export_pubkey_base64(offered, &base64) != SSH_OK)
        client_fail("cannot read the host's key");

    char *key = format("%s %s", ssh_key_type_to_char(ssh_key_type(offered)), base64);
    if (has(&known->revoked, key, equals))
        client_fail("The host key for %s was revoked.", name);
    if (!has(known->own.count ? &known->own : &known->portless, key, equals)) {
        if (known->own.count)
            client_fail(
                "Offending key in %s\nHost key for %s has changed and you have requested checking.",
                known->places.items[0], name);
        if (!client_get(client, "accept-new"))
            client_fail("No host key is known for %s.", name);
        remember(client, key);
    }
    free(key);
    ssh_string_free_char(base64);
    ssh_key_free(offered);
}
