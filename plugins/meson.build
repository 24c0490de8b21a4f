# The bundled plugins see only the public headers, like a site's own.

plugin_common = declare_dependency(
  include_directories: [public_includes, include_directories('common')],
  link_with: static_library(
    'plugin_common', 'common/children.c', 'common/words.c',
    include_directories: public_includes,
    gnu_symbol_visibility: 'hidden',
  ),
)

backends = {
  'exec': files('backend/exec/exec.c'),
  'local': files('backend/local/local.c'),
  'slurm': files(
    'backend/slurm/allocation.c', 'backend/slurm/salloc.c', 'backend/slurm/slurm.c',
    'backend/slurm/srun.c', 'backend/slurm/steps.c',
  ),
}

plugins = []
foreach name, sources : backends
  plugins += shared_module(
    'pmlaunch-backend-' + name, sources,
    name_prefix: '',
    dependencies: plugin_common,
    gnu_symbol_visibility: 'hidden',
    install: true,
    install_dir: private_dir / 'plugins',
  )
endforeach
