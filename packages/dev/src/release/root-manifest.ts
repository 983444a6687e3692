import {
  type Dependencies,
  type Exports,
  type Manifest,
  publishedExports,
  SCOPE,
  type Workspace,
} from './workspaces.ts';

type DependencyField = 'dependencies' | 'optionalDependencies' | 'peerDependencies';

/** The fields of the root package.json that follow from the public packages. One that would be empty is undefined. */
export function derivedRootFields(packages: Workspace[]): Partial<Manifest> {
  const bins = packages.flatMap(({ name, manifest }) => Object.entries(relocate(manifest.bin ?? {}, name)));
  return {
    exports: unionOfExports(packages),
    bin: sorted(bins),
    dependencies: unionOf('dependencies', packages),
    optionalDependencies: unionOf('optionalDependencies', packages),
    peerDependencies: unionOf('peerDependencies', packages),
    peerDependenciesMeta: sorted(
      packages.flatMap(({ manifest }) => Object.entries(manifest.peerDependenciesMeta ?? {})),
    ),
  };
}

function unionOfExports(packages: Workspace[]): Exports {
  const exports: Exports = {};
  for (const { name, manifest } of packages) {
    for (const [path, conditions] of Object.entries(publishedExports(manifest))) {
      exports[`./${name}${path.slice(1)}`] = relocate(conditions, name);
    }
  }
  return exports['./core'] ? { '.': exports['./core'], ...exports } : exports;
}

function relocate(files: Record<string, string>, name: string): Record<string, string> {
  return Object.fromEntries(Object.entries(files).map(([key, file]) => [key, file.replace('dist/', `dist/${name}/`)]));
}

function unionOf(field: DependencyField, packages: Workspace[]): Dependencies | undefined {
  const ranges = new Map<string, { range: string; owner: string }>();
  for (const { manifest } of packages) {
    for (const [name, range] of Object.entries(manifest[field] ?? {})) {
      if (name.startsWith(SCOPE)) continue;
      const earlier = ranges.get(name);
      if (earlier && earlier.range !== range) {
        throw new Error(
          `${earlier.owner} wants ${name} ${earlier.range} and ${manifest.name} wants ${range}; use one range`,
        );
      }
      ranges.set(name, { range, owner: manifest.name });
    }
  }
  return sorted([...ranges].map(([name, { range }]) => [name, range]));
}

function sorted<T>(entries: [string, T][]): Record<string, T> | undefined {
  return entries.length > 0 ? Object.fromEntries(entries.sort(([a], [b]) => a.localeCompare(b, 'en'))) : undefined;
}
