import avsc, { type Schema, type Type } from 'avsc';

interface Union extends Type {
  readonly types: readonly Type[];
  _update(this: Pick<Union, 'types'>, resolver: unknown, writer: Type, options: unknown): void;
}

type UnionClass = new (branches: readonly Type[], options: unknown) => Union;

/** How well a reader's branch suits what a writer wrote. */
type Likeness = (branch: Type, writer: Type) => number;

/** avsc reads a value as the first branch that it can be promoted to, so a long of `["double", "long"]` is rounded. */
export function unionBuilder(likeness: Likeness): (branches: readonly unknown[], options: object) => Type {
  const bestFirst = (Base: UnionClass): UnionClass =>
    class extends Base {
      override _update(resolver: unknown, writer: Type, options: unknown): void {
        const types = this.types.toSorted((a, b) => likeness(b, writer) - likeness(a, writer));
        Base.prototype._update.call({ types }, resolver, writer, options);
      }
    };
  const Unwrapped = bestFirst(avsc.types.UnwrappedUnionType as unknown as UnionClass);
  const Wrapped = bestFirst(avsc.types.WrappedUnionType as unknown as UnionClass);

  return (branches, options) => {
    const types = branches.map((branch) => avsc.Type.forSchema(branch as Schema, options));
    // Without the hook, avsc itself decides whether values must name their branch.
    const plain = avsc.Type.forSchema(types as unknown as Schema);
    return new (plain instanceof avsc.types.WrappedUnionType ? Wrapped : Unwrapped)(types, options);
  };
}
