import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { runDemo } from '../demo/demo.ts';
import { EXAMPLE } from '../demo/stage.ts';
import { condaBinDir } from '../servers/install.ts';
import { scratchDir } from '../servers/watchdog.ts';
import { spawnNode } from '../testing/child.ts';
import { buildPackages, pack } from './build.ts';
import { publicPackages, ROOT, readManifest, SCOPE, withRootImports, withSiblings } from './workspaces.ts';

const NEWER_NODE = 24;

const scratch = scratchDir('install');
const packages = publicPackages();
const example = readFileSync(join(EXAMPLE, 'pipeline.ts'), 'utf8');

function run(cwd: string, program: string, ...args: string[]): void {
  execFileSync(program, args, { cwd, stdio: 'inherit' });
}

/** Installs into an empty project, and compiles `source` there to main.js, checking the libraries' types too. */
function createProject(name: string, specs: string[], source: string): string {
  const dir = join(scratch.path, name);
  mkdirSync(dir);
  const compilerOptions = { strict: true, module: 'nodenext', target: 'es2023', lib: ['esnext'], types: ['node'] };
  writeFileSync(join(dir, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  writeFileSync(join(dir, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: ['main.ts'] }));
  writeFileSync(join(dir, 'main.ts'), source);
  const nodeTypes = `@types/node@${readManifest(ROOT).devDependencies?.['@types/node']}`;
  run(dir, 'npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', '--loglevel=error', ...specs, nodeTypes);
  run(dir, join(ROOT, 'node_modules/.bin/tsc'));
  return dir;
}

function requireFiles(project: string, name: string): void {
  for (const file of ['README.md', 'LICENSE']) {
    if (!existsSync(join(project, 'node_modules', name, file)))
      throw new Error(`${name} was installed without ${file}`);
  }
}

async function runMainJob(project: string, node = process.execPath): Promise<void> {
  run(project, node, '--version');
  const passed = await runDemo({
    launch: (options) => spawnNode([join(project, 'main.js')], { ...options, node }),
    transactions: 100,
  });
  if (!passed) throw new Error('The installed pipeline gave a wrong result');
}

const announce = (check: string): void => console.log(`\n=== ${check}`);

announce('Packing');
buildPackages();
const tarballs = new Map(packages.map((workspace) => [workspace, pack(workspace, join(scratch.path, 'tarballs'))]));
const tarballsFor = (...names: string[]): string[] =>
  withSiblings(names, packages).map((workspace) => tarballs.get(workspace) as string);

for (const { name, manifest } of packages) {
  announce(`${manifest.name} installs alone, typechecks and loads`);
  const entries = Object.keys(manifest.exports ?? {}).map((path) => manifest.name + path.slice(1));
  const source = entries.map((entry, index) => `export * as entry${index} from '${entry}';\n`).join('');
  const project = createProject(`only-${name}`, tarballsFor(name), source);
  requireFiles(project, manifest.name);
  run(project, process.execPath, 'main.js');
}

announce('The main job runs from tarballs');
const fromTarballs = createProject('from-tarballs', tarballsFor('postgres', 'kinesis', 'table'), example);
await runMainJob(fromTarballs);

announce(`The main job runs on Node ${NEWER_NODE}`);
await runMainJob(fromTarballs, join(await condaBinDir('nodejs', NEWER_NODE), 'node'));

announce('The main job runs from a git URL (the last commit)');
const commit = execFileSync('git', ['rev-parse', 'HEAD'], { cwd: ROOT, encoding: 'utf8' }).trim();
const everyPackage = packages.map(({ name }, index) => `export * as entry${index} from '${SCOPE}${name}';\n`).join('');
const fromGit = createProject(
  'from-git',
  [`git+${pathToFileURL(ROOT)}#${commit}`],
  withRootImports(everyPackage + example),
);
requireFiles(fromGit, 'tailrace');
await runMainJob(fromGit);

await scratch.remove();
announce('Every way of installing works');
