/* cipher.h - authenticate and encrypt a call-back link with the pool's secret
 *
 * No I/O: bytes in, bytes out. docs/security.md describes the handshake.
 */
#pragma once

#include "base/buf.h"

#include <stdbool.h>

#define SECRET_SIZE 32
#define CIPHER_OVERHEAD 17

struct cipher;

enum cipher_side {
    CIPHER_DIALER,
    CIPHER_LISTENER
};

struct cipher *cipher_create(const unsigned char secret[SECRET_SIZE], enum cipher_side side);
void cipher_destroy(struct cipher *cipher);

/* Consume what the peer sent and append what to send. The dialer calls it first, with nothing.
 * Returns 1 once the peer is proven, 0 if more is needed, and -1 for a stranger.
 */
int cipher_handshake(struct cipher *cipher, struct buf *in, struct buf *out);

/* Append `size` + CIPHER_OVERHEAD bytes. */
void cipher_seal(struct cipher *cipher, const char *plain, size_t size, struct buf *out);

/* Append the plain text. Fails on anything altered, repeated or out of order. */
int cipher_open(struct cipher *cipher, const char *sealed, size_t size, struct buf *out);
