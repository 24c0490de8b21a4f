# The bundled plugins see only the public headers, like a site's own.

backends = {
  'local': files('backend/local/local.c'),
  'slurm': files(
    'backend/slurm/allocation.c', 'backend/slurm/salloc.c', 'backend/slurm/slurm.c',
    'backend/slurm/srun.c', 'backend/slurm/steps.c', 'backend/slurm/words.c',
  ),
}

plugins = []
foreach name, sources : backends
  plugins += shared_module(
    'pmlaunch-backend-' + name, sources,
    name_prefix: '',
    include_directories: public_includes,
    gnu_symbol_visibility: 'hidden',
    install: true,
    install_dir: private_dir / 'plugins',
  )
endforeach
