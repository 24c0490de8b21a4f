/* config.c - read OpenSSH's configuration files, and find the lines that apply to a host
 *
 * libssh has a parser too, but does not tell which of a host's options it dropped.
 */
#include "config.h"

#include "pattern.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_FOLDER "/etc/ssh"
#define MAX_DEPTH 16 /* of includes, as in OpenSSH */
#define MAX_FILES 4096

enum kind {
    OPTION,
    HOST,
    MATCH,
    FILE_BEGIN,
    FILE_END,
    UNREADABLE,
};

enum applies {
    NO,
    MAYBE,
    YES
};

struct line {
    enum kind kind;
    struct words words; /* the keyword, and then its values */
    char *place;
};

/* Included files are spliced in. */
struct ssh_config {
    struct line *lines;
    size_t count;
    unsigned files;
};

struct origin {
    const char *home;
    const char *folder; /* of relative includes */
    unsigned depth;
};

static void read_file(struct ssh_config *config, const char *path, struct origin origin);

/* Takes over the words and the place. */
static void add_line(struct ssh_config *config, struct line line)
{
    config->lines = must(reallocarray(config->lines, config->count + 1, sizeof(line)));
    config->lines[config->count++] = line;
}

/* OpenSSH takes ~ from $HOME in an Include, and from the account everywhere else. */
static bool is_plain(const char *pattern, struct origin origin)
{
    const char *home = getenv("HOME");
    bool is_at_home =
        *pattern == '~' || (*pattern != '/' && strcmp(origin.folder, SYSTEM_FOLDER) != 0);

    return !strpbrk(pattern, "%$") && (*pattern != '~' || pattern[1] == '/')
           && !(is_at_home && home && strcmp(home, origin.home) != 0);
}

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it */

static void include(struct ssh_config *config, const char *pattern, struct origin origin)
{
    char *path = starts_with(pattern, "~/") ? format("%s%s", origin.home, pattern + 1)
                 : *pattern == '/'          ? format("%s", pattern)
                                            : format("%s/%s", origin.folder, pattern);
    glob_t found = {0};

    origin.depth++;
    if (glob(path, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            read_file(config, found.gl_pathv[i], origin);
    globfree(&found);
    free(path);
}

static bool split_line(const char *text, struct words *words)
{
    int length = (int)strcspn(text, " \t\r\n=");
    const char *rest = text + length + strspn(text + length, " \t");
    struct words values = {0};
    bool is_sound = words_add_quoted(&values, rest + (*rest == '='));
    size_t i = 0;

    words_add(words, "%.*s", length, text);
    for (; i < values.count && values.items[i][0] != '#'; i++)
        words_add(words, "%s", values.items[i]);
    is_sound |= i < values.count; /* a comment may hold an apostrophe */
    words_clear(&values);
    return is_sound && words->count > 1;
}

/* Takes over the place. `Match final` makes OpenSSH read all again, for another host name. */
static void read_line(struct ssh_config *config, const char *text, char *place,
                      struct origin origin)
{
    struct line line = {.place = place};
    bool is_sound = split_line(text, &line.words);
    const char *keyword = words_array(&line.words)[0];

    if (!is_sound) {
        line.kind = UNREADABLE;
    } else if (strcasecmp(keyword, "Host") == 0) {
        line.kind = strchr(text, '\\') ? UNREADABLE : HOST;
    } else if (strcasecmp(keyword, "Match") == 0) {
        line.kind = strcasestr(text, "final") ? UNREADABLE : MATCH;
    } else if (strcasecmp(keyword, "Include") == 0) {
        for (size_t i = 1; i < line.words.count; i++) {
            const char *pattern = line.words.items[i];
            if (!is_plain(pattern, origin))
                line.kind = UNREADABLE;
            else
                include(config, pattern, origin);
        }
    }
    add_line(config, line);
}

/* OpenSSH stops at a file that someone else could have written. */
static bool is_safe(FILE *file)
{
    struct stat facts;

    return fstat(fileno(file), &facts) == 0 && (facts.st_uid == 0 || facts.st_uid == getuid())
           && !(facts.st_mode & (S_IWGRP | S_IWOTH));
}

static void read_file(struct ssh_config *config, const char *path, struct origin origin)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t size = 0;

    if (!file && (errno == ENOENT || !origin.depth))
        return;
    if (!file || !is_safe(file) || origin.depth > MAX_DEPTH || ++config->files > MAX_FILES) {
        add_line(config, (struct line){.kind = UNREADABLE, .place = format("%s", path)});
    } else {
        add_line(config, (struct line){.kind = FILE_BEGIN});
        for (unsigned number = 1; getline(&text, &size, file) >= 0; number++) {
            const char *start = text + strspn(text, " \t\r\n");
            if (*start && *start != '#')
                read_line(config, start, format("%s line %u", path, number), origin);
        }
        add_line(config, (struct line){.kind = FILE_END});
    }
    free(text);
    if (file)
        fclose(file);
}

/* NOLINTEND(misc-no-recursion) */

struct ssh_config *ssh_config_load(const char *home)
{
    struct ssh_config *config = must(calloc(1, sizeof(*config)));
    char *folder = format("%s/.ssh", home);
    char *path = format("%s/config", folder);

    read_file(config, path, (struct origin){home, folder, 0});
    read_file(config, SYSTEM_FOLDER "/ssh_config", (struct origin){home, SYSTEM_FOLDER, 0});
    free(path);
    free(folder);
    return config;
}

void ssh_config_destroy(struct ssh_config *config)
{
    for (size_t i = 0; config && i < config->count; i++) {
        words_clear(&config->lines[i].words);
        free(config->lines[i].place);
    }
    free(config ? config->lines : NULL);
    free(config);
}

/* A block ends with its file, and an included file is bound by the block that includes it. */
void ssh_config_visit(const struct ssh_config *config, const char *host,
                      void (*take)(void *arg, const struct ssh_option *option), void *arg)
{
    enum applies enclosing[MAX_DEPTH + 2] = {YES};
    enum applies now = YES;
    size_t depth = 0;

    for (size_t i = 0; i < config->count; i++) {
        const struct line *line = &config->lines[i];
        const char *const *words = words_array(&line->words);

        switch (line->kind) {
        case FILE_BEGIN:
            enclosing[++depth] = now;
            break;
        case FILE_END:
            now = enclosing[depth--];
            break;
        case HOST:
            now = matches_patterns(host, words + 1) ? enclosing[depth] : NO;
            break;
        case UNREADABLE:
            take(arg, &(struct ssh_option){SSH_CONFIG_UNREADABLE, (const char *const[]){"", NULL},
                                           line->place, true});
            /* It may have begun a block. */
            __attribute__((fallthrough));
        case MATCH:
            now = MIN(enclosing[depth], MAYBE);
            break;
        case OPTION:
            if (now != NO)
                take(arg, &(struct ssh_option){words[0], words + 1, line->place, now == YES});
            break;
        }
    }
}
