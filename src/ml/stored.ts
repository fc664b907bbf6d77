// Reads models back from JSON.
import { show } from '../common/text.js';
import { Context, FiresteelError } from '../index.js';
import { badArgument, called } from '../rdd/arguments.js';
import { checksumOf, FIELDS, type Fields, FORMAT } from './fields.js';
import { Classifier, KMeansModel, LinearModel, type Model, Scaler, TfIdfModel } from './models.js';

type ModelClass<M> = abstract new (...args: never) => M;

const KINDS: Map<unknown, new (fields: object) => Model> = new Map(
  Object.entries({
    linear: LinearModel,
    classifier: Classifier,
    kMeans: KMeansModel,
    scaler: Scaler,
    tfIdf: TfIdfModel,
  }),
);

function revive<M>(json: unknown, name: string, wanted: ModelClass<M> | undefined): M {
  const refuse = (problem: string): never => {
    throw new FiresteelError('BAD_INPUT', `${name} ${problem}.`);
  };
  let all: Fields = {};
  try {
    all = (typeof json === 'string' ? JSON.parse(json.trimStart()) : json) ?? {};
  } catch {
    refuse('is not whole JSON. Save the model again');
  }
  if (all.format !== FORMAT.format) refuse('is not a firesteel model');
  if (all.version !== 1 && all.version !== FORMAT.version)
    refuse(`is a model of version ${show(all.version)}. Upgrade firesteel to read it`);
  const Kind = KINDS.get(all.kind) ?? refuse(`is a model of the kind ${show(all.kind)}. Upgrade firesteel to read it`);
  const checks = FIELDS[all.kind as string];
  for (const [field, check] of Object.entries(checks))
    if (!check(all[field], all)) refuse(`has a damaged \`${field}\`. Save the model again`);
  const isUnchecked = all.checksum === null || (all.version === 1 && all.checksum === undefined);
  if (!isUnchecked && all.checksum !== checksumOf(all))
    refuse('does not match its checksum. Save the model again or, if you meant to change it, set `checksum` to null');
  const model = new Kind(Object.fromEntries(Object.keys(checks).map((field) => [field, all[field]])));
  return wanted === undefined || model instanceof wanted
    ? (model as M)
    : refuse(`is a ${Kind.name}, and not a ${wanted.name}`);
}

/** The model in what `JSON.stringify(model)` gave, as text or parsed. It needs no Context. `type` is the class that it has to have. */
export function modelFromJson<M extends Model = Model>(json: string | object, type?: ModelClass<M>): M {
  return revive(json, 'The JSON', type);
}

/** Reads what `model.save` wrote. */
export async function loadModel<M extends Model = Model>(
  sc: Context,
  path: string | URL,
  type?: ModelClass<M>,
): Promise<M> {
  if (!(sc instanceof Context)) throw badArgument(called('loadModel'), 'a Context', sc);
  return revive((await sc.textFile(path).collect()).join('\n'), `${path}`, type);
}
