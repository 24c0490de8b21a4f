/* pmix_guard.c - keep strangers away from libpmix
 *
 * libpmix has no hook for vetting a connection, so the agent exports an accept(2) of its own,
 * to which the dynamic linker binds the library. The agent itself uses accept4.
 */
#include "wireup/pmix_guard.h"

#include "base/files.h"
#include "link/net.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/socket.h>
#include <unistd.h>

/* By source port on 127.0.0.1: we hold it, and its connection has not been accepted yet. */
static atomic_bool expected[UINT16_MAX + 1];

int pmix_guard_connect(unsigned port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
        fd_close(&fd);
        return -1;
    }
    unsigned source = net_local_port(fd);
    expected[source] = true;
    address.sin_port = htons((uint16_t)port);
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 && errno != EINPROGRESS) {
        expected[source] = false;
        fd_close(&fd);
    }
    return fd;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int accept(int listener, __SOCKADDR_ARG address,
                                                  socklen_t *restrict length)
{
    struct sockaddr_in peer = {0};
    int fd = accept4(listener, address, length, SOCK_CLOEXEC);

    if (fd < 0 && errno != ECONNABORTED)
        return -1;
    if (fd >= 0 && getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) == 0
        && peer.sin_family == AF_INET && peer.sin_addr.s_addr == htonl(INADDR_LOOPBACK)
        && atomic_exchange(&expected[ntohs(peer.sin_port)], false)) {
        net_tune(fd);
        return fd;
    }
    fd_close(&fd);
    errno = EAGAIN; /* the one error that every version of libpmix survives */
    return -1;
}

bool pmix_guard_is_other_user(int fd)
{
    struct sockaddr_in ours = {0};
    struct sockaddr_in theirs = {0};

    getsockname(fd, (struct sockaddr *)&ours, &(socklen_t){sizeof(ours)});
    getpeername(fd, (struct sockaddr *)&theirs, &(socklen_t){sizeof(theirs)});

    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {
        .header = {sizeof(question), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
        .body = {.sdiag_family = AF_INET,
                 .sdiag_protocol = IPPROTO_TCP,
                 .id = {.idiag_sport = theirs.sin_port,
                        .idiag_dport = ours.sin_port,
                        .idiag_src = {theirs.sin_addr.s_addr},
                        .idiag_dst = {ours.sin_addr.s_addr},
                        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer = {0};

    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    bool known = kernel >= 0 && send(kernel, &question, sizeof(question), 0) > 0
                 && recv(kernel, &answer, sizeof(answer), MSG_DONTWAIT) == sizeof(answer)
                 && answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    fd_close(&kernel);
    return known && answer.body.idiag_uid != geteuid();
}
