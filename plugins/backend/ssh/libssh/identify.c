/* identify.c - log in with the user's keys, and never ask for anything
 *
 * Named keys come first, because a full ssh-agent can use up the tries that a server allows.
 */
#include "identify.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Without a key, it uses the agent's. */
static bool try_key(const struct client *client, ssh_key key)
{
    int result;

    while ((result = key ? ssh_userauth_publickey(client->session, NULL, key)
                         : ssh_userauth_agent(client->session, NULL))
           == SSH_AUTH_AGAIN)
        client_wait(client);
    if (result == SSH_AUTH_ERROR && !ssh_is_connected(client->session))
        client_fail_call(client);
    return result == SSH_AUTH_SUCCESS;
}

/* The empty passphrase keeps libcrypto from reading one out of the link. */
static bool try_file(const struct client *client, const char *path)
{
    struct stat facts;
    ssh_key key = NULL;

    if (stat(path, &facts) < 0)
        return false;
    if (facts.st_uid == getuid() && (facts.st_mode & 077)) {
        fprintf(stderr, "UNPROTECTED PRIVATE KEY FILE %s: chmod 600 it\n", path);
        return false;
    }
    bool accepted =
        ssh_pki_import_privkey_file(path, "", NULL, NULL, &key) == SSH_OK && try_key(client, key);
    ssh_key_free(key);
    return accepted;
}

static bool try_usual_files(const struct client *client)
{
    static const char *const names[] = {"id_ed25519", "id_ecdsa", "id_rsa", NULL};
    bool accepted = false;

    for (const char *const *name = names; *name && !accepted; name++) {
        char *path = format("%s/.ssh/%s", client_get(client, "home"), *name);
        accepted = try_file(client, path);
        free(path);
    }
    return accepted;
}

/* The request with no key brings the list of signatures that the server takes, which libssh
 * needs before it signs with an RSA key.
 */
void identify(const struct client *client)
{
    const char *path;
    int result;

    while ((result = ssh_userauth_none(client->session, NULL)) == SSH_AUTH_AGAIN)
        client_wait(client);
    if (result == SSH_AUTH_ERROR)
        client_fail_call(client);
    if (result == SSH_AUTH_SUCCESS)
        return;
    for (size_t position = 0; (path = client_next(client, "identity", &position));)
        if (try_file(client, path))
            return;
    if (!client_get(client, "identities-only") && try_key(client, NULL))
        return;
    if (client_get(client, "identity") || !try_usual_files(client))
        client_fail("%s@%s: Permission denied (publickey).", client_get(client, "user"),
                    client->host);
}
