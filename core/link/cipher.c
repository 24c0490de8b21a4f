/* cipher.c - authenticate and encrypt a call-back link with the pool's secret
 *
 *   dialer:   nonce, MAC(nonce)
 *   listener: nonce, stream header, an empty sealed message
 *   dialer:   stream header, an empty sealed message
 *
 * Each direction is a libsodium secretstream, keyed by a keyed hash of both nonces, so opening
 * the empty message proves that the peer holds the secret now. The MAC only lets the listener
 * stay silent towards strangers.
 */
#include "link/cipher.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#define NONCE_SIZE ((size_t)32)
#define HEADER_SIZE crypto_secretstream_xchacha20poly1305_HEADERBYTES
#define PROOF_SIZE (HEADER_SIZE + CIPHER_OVERHEAD)
#define KEY_SIZE crypto_secretstream_xchacha20poly1305_KEYBYTES

_Static_assert(CIPHER_OVERHEAD == crypto_secretstream_xchacha20poly1305_ABYTES, "overhead");
_Static_assert(SECRET_SIZE == crypto_kdf_KEYBYTES, "secret size");

enum purpose {
    FROM_DIALER = CIPHER_DIALER,
    FROM_LISTENER = CIPHER_LISTENER,
    KNOCK
};

struct cipher {
    enum cipher_side side;
    bool has_spoken;
    unsigned char secret[SECRET_SIZE];
    unsigned char nonces[2][NONCE_SIZE]; /* by side */
    crypto_secretstream_xchacha20poly1305_state sending, receiving;
};

struct cipher *cipher_create(const unsigned char secret[SECRET_SIZE], enum cipher_side side)
{
    if (sodium_init() < 0)
        abort(); /* only if the kernel has no random source */

    struct cipher *cipher = xcalloc(1, sizeof(*cipher));
    cipher->side = side;
    memcpy(cipher->secret, secret, SECRET_SIZE);
    randombytes_buf(cipher->nonces[side], NONCE_SIZE);
    return cipher;
}

void cipher_destroy(struct cipher *cipher)
{
    if (cipher)
        sodium_memzero(cipher, sizeof(*cipher));
    free(cipher);
}

static void derive(const struct cipher *cipher, enum purpose purpose, unsigned char out[KEY_SIZE])
{
    unsigned char key[KEY_SIZE];

    crypto_kdf_derive_from_key(key, sizeof(key), purpose, "pmlaunch", cipher->secret);
    crypto_generichash(out, KEY_SIZE, (const unsigned char *)cipher->nonces,
                       purpose == KNOCK ? NONCE_SIZE : 2 * NONCE_SIZE, key, sizeof(key));
    sodium_memzero(key, sizeof(key));
}

void cipher_seal(struct cipher *cipher, const char *plain, size_t size, struct buf *out)
{
    unsigned char *sealed = (unsigned char *)buf_extend(out, size + CIPHER_OVERHEAD);

    crypto_secretstream_xchacha20poly1305_push(&cipher->sending, sealed, NULL,
                                               (const unsigned char *)plain, size, NULL, 0, 0);
}

int cipher_open(struct cipher *cipher, const char *sealed, size_t size, struct buf *out)
{
    if (size < CIPHER_OVERHEAD)
        return -1;

    unsigned char *plain = (unsigned char *)buf_extend(out, size - CIPHER_OVERHEAD);
    return crypto_secretstream_xchacha20poly1305_pull(&cipher->receiving, plain, NULL, NULL,
                                                      (const unsigned char *)sealed, size, NULL, 0);
}

static void give_proof(struct cipher *cipher, struct buf *out)
{
    unsigned char key[KEY_SIZE];

    derive(cipher, (enum purpose)cipher->side, key);
    crypto_secretstream_xchacha20poly1305_init_push(
        &cipher->sending, (unsigned char *)buf_extend(out, HEADER_SIZE), key);
    sodium_memzero(key, sizeof(key));
    cipher_seal(cipher, "", 0, out);
}

static int check_proof(struct cipher *cipher, struct buf *in)
{
    unsigned char key[KEY_SIZE];
    struct buf nothing = {0};

    derive(cipher, cipher->side == CIPHER_DIALER ? FROM_LISTENER : FROM_DIALER, key);
    crypto_secretstream_xchacha20poly1305_init_pull(&cipher->receiving,
                                                    (const unsigned char *)in->data, key);
    sodium_memzero(key, sizeof(key));

    int result = cipher_open(cipher, in->data + HEADER_SIZE, CIPHER_OVERHEAD, &nothing);
    buf_clear(&nothing);
    buf_consume(in, PROOF_SIZE);
    return result < 0 ? -1 : 1;
}

static void take_nonce(struct cipher *cipher, enum cipher_side from, struct buf *in)
{
    memcpy(cipher->nonces[from], in->data, NONCE_SIZE);
    buf_consume(in, NONCE_SIZE);
}

static int dialer_step(struct cipher *cipher, struct buf *in, struct buf *out)
{
    if (!cipher->has_spoken) {
        buf_append(out, cipher->nonces[CIPHER_DIALER], NONCE_SIZE);
        derive(cipher, KNOCK, (unsigned char *)buf_extend(out, KEY_SIZE));
        cipher->has_spoken = true;
    }
    if (in->size < NONCE_SIZE + PROOF_SIZE)
        return 0;
    take_nonce(cipher, CIPHER_LISTENER, in);
    if (check_proof(cipher, in) < 0)
        return -1;
    give_proof(cipher, out);
    return 1;
}

static int listener_step(struct cipher *cipher, struct buf *in, struct buf *out)
{
    if (!cipher->has_spoken) {
        unsigned char knock[KEY_SIZE];

        if (in->size < NONCE_SIZE + KEY_SIZE)
            return 0;
        take_nonce(cipher, CIPHER_DIALER, in);
        derive(cipher, KNOCK, knock);
        if (sodium_memcmp(knock, in->data, KEY_SIZE) != 0)
            return -1;
        buf_consume(in, KEY_SIZE);
        buf_append(out, cipher->nonces[CIPHER_LISTENER], NONCE_SIZE);
        give_proof(cipher, out);
        cipher->has_spoken = true;
    }
    return in->size < PROOF_SIZE ? 0 : check_proof(cipher, in);
}

int cipher_handshake(struct cipher *cipher, struct buf *in, struct buf *out)
{
    return (cipher->side == CIPHER_DIALER ? dialer_step : listener_step)(cipher, in, out);
}
