# Includes point one way: cli -> head -> plan, agent -> wireup, and all of them -> link -> base.

common_sources = files(
  'base/alloc.c', 'base/buf.c', 'base/env.c', 'base/envkind.c', 'base/error.c', 'base/files.c',
  'base/hostlist.c', 'base/loop.c', 'base/module.c', 'base/spawn.c', 'base/strv.c', 'base/text.c',
  'base/textfile.c',
  'link/callback.c', 'link/cipher.c', 'link/gate.c', 'link/interfaces.c', 'link/link.c',
  'link/message.c', 'link/net.c', 'link/wire.c',
)

head_sources = files(
  'cli/defaults.c', 'cli/envfile.c', 'cli/findings.c', 'cli/inventory.c', 'cli/options.c',
  'cli/parse.c', 'cli/preview.c', 'cli/status.c',
  'head/account.c', 'head/attempts.c', 'head/backend.c', 'head/bootstrap.c', 'head/bundle.c',
  'head/caller.c', 'head/checkup.c', 'head/choose.c', 'head/collective.c', 'head/command.c',
  'head/config.c', 'head/console.c', 'head/control.c', 'head/fitting.c', 'head/input.c',
  'head/install.c', 'head/job.c', 'head/laggards.c', 'head/launch.c', 'head/ledger.c',
  'head/lines.c', 'head/network.c', 'head/plugin.c', 'head/pool.c', 'head/render.c',
  'head/report.c', 'head/roster.c', 'head/settings.c', 'head/shares.c', 'head/signals.c',
  'head/sink.c', 'head/stacks.c', 'head/stall.c', 'head/streams.c', 'head/survey.c',
  'head/verdict.c',
  'plan/bind.c', 'plan/hostfile.c', 'plan/hosts.c', 'plan/nic_filter.c', 'plan/plan.c',
  'plan/ring.c', 'plan/scheduler.c',
)

agent_sources = files(
  'agent/activate.c', 'agent/agent.c', 'agent/capture.c', 'agent/cpus.c', 'agent/environment.c',
  'agent/epilog.c', 'agent/facts.c', 'agent/feed.c', 'agent/fitness.c', 'agent/frames.c',
  'agent/heart.c', 'agent/job.c', 'agent/keeper.c', 'agent/oom.c', 'agent/probe.c',
  'agent/program.c', 'agent/ranks.c', 'agent/scratch.c', 'agent/starter.c', 'agent/sweep.c',
  'agent/tracer.c',
  'wireup/choices.c', 'wireup/context.c', 'wireup/pmi1.c', 'wireup/pmi_job.c', 'wireup/pmix_env.c',
  'wireup/pmix_exchange.c', 'wireup/pmix_guard.c', 'wireup/pmix_host.c', 'wireup/pmix_job.c',
  'wireup/relay.c', 'wireup/runpath.c', 'wireup/steer.c', 'wireup/wireup.c',
)

head_dependencies = [threads, dl, event, sodium, hwloc, jansson, inih]

# Where these two have static archives, the agent needs only libc.
agent_dependencies = [threads, dl]
common_headers = []
foreach name, shared : {'event_core': event, 'sodium': sodium}
  headers = shared.partial_dependency(compile_args: true, includes: true)
  archive = cc.find_library(
    name, static: true, required: false, dirs: shared.get_variable(pkgconfig: 'libdir'))
  common_headers += headers
  agent_dependencies += archive.found() ? [archive, headers] : [shared]
endforeach

common_library = static_library(
  'common', common_sources,
  include_directories: core_includes,
  dependencies: common_headers,
  gnu_symbol_visibility: 'hidden',
)
head_library = static_library(
  'head', head_sources,
  include_directories: core_includes,
  link_with: common_library,
  dependencies: head_dependencies,
)
agent_library = static_library(
  'agent', agent_sources,
  include_directories: core_includes,
  link_with: common_library,
  dependencies: common_headers,
)
