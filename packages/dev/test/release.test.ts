import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '@tailrace/dev';
import { describe, expect, it, onTestFinished } from 'vitest';
import { assembleRoot } from '../src/release/build.ts';
import { derivedRootFields } from '../src/release/root-manifest.ts';
import { publicPackages, ROOT, readManifest, withSiblings } from '../src/release/workspaces.ts';

const workspace = (name, fields = {}, dir = name) => ({
  name,
  dir,
  manifest: { name: `@tailrace/${name}`, ...fields },
});

describe('the root package', () => {
  it.each(Object.entries(derivedRootFields(publicPackages())))("has the union of the packages' %s", (field, union) => {
    expect(readManifest(ROOT)[field], 'Run `npm run sync`').toEqual(union);
  });

  it("takes in a new package's entry points, command and dependencies", () => {
    const cli = workspace('cli', {
      exports: { './extra': { 'tailrace-source': './src/extra.ts', default: './dist/extra.js' } },
      bin: { tailrace: 'dist/main.js' },
      dependencies: { '@tailrace/core': '^0.1.0', commander: '^14' },
    });
    expect(derivedRootFields([cli])).toEqual({
      exports: { './cli/extra': { default: './dist/cli/extra.js' } },
      bin: { tailrace: 'dist/cli/main.js' },
      dependencies: { commander: '^14' },
    });
  });

  it('refuses two ranges of one dependency', () => {
    const packages = [workspace('a', { dependencies: { zod: '^3' } }), workspace('b', { dependencies: { zod: '^4' } })];
    expect(() => derivedRootFields(packages)).toThrow('@tailrace/a wants zod ^3 and @tailrace/b wants ^4');
  });

  it('imports siblings through itself, in code and in types, and keeps nothing of an earlier build', () => {
    const { path, remove } = scratchDir('test');
    onTestFinished(remove);
    mkdirSync(join(path, 'a/dist/deep'), { recursive: true });
    mkdirSync(join(path, 'out/gone'), { recursive: true });
    const files = ['deep/x.js', 'deep/x.d.ts'];
    for (const file of files) writeFileSync(join(path, 'a/dist', file), "export * from '@tailrace/core';");
    assembleRoot([workspace('a', {}, join(path, 'a'))], join(path, 'out'));
    expect(readdirSync(join(path, 'out'))).toEqual(['a']);
    for (const file of files)
      expect(readFileSync(join(path, 'out/a', file), 'utf8')).toBe("export * from 'tailrace/core';");
  });
});

it.each([
  ['kinesis', ['core', 'kinesis']],
  ['postgres', ['core', 'postgres', 'relational']],
])('installing %s brings in only %j', (name, needed) => {
  expect(
    withSiblings([name], publicPackages())
      .map((found) => found.name)
      .sort(),
  ).toEqual(needed);
});
