import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { assembleRoot, buildPackages, pack } from './build.ts';
import { derivedRootFields } from './root-manifest.ts';
import { publicPackages, ROOT, readManifest } from './workspaces.ts';

const COMMANDS: Record<string, () => void> = {
  build() {
    buildPackages();
    assembleRoot(publicPackages(), join(ROOT, 'dist'));
  },
  pack() {
    buildPackages();
    const destination = join(ROOT, 'release');
    rmSync(destination, { recursive: true, force: true });
    for (const workspace of publicPackages()) console.log(pack(workspace, destination));
  },
  sync() {
    const manifest = { ...readManifest(ROOT), ...derivedRootFields(publicPackages()) };
    writeFileSync(join(ROOT, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  },
};

try {
  const command = COMMANDS[process.argv[2] ?? ''];
  if (!command) throw new Error(`Give one of these commands: ${Object.keys(COMMANDS).join(', ')}`);
  command();
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
