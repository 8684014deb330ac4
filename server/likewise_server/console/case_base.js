// One case base as a view sees it: its schema, and calls on it under the chosen profile.

import * as api from "./api.js";
import { fetched, writes, written } from "./data.js";
import { naturallySorted, valueText } from "./format.js";
import { link } from "./place.js";

const PULSE_SECONDS = 1.5;
const FIRST_CASES = 50;
const FEWEST_TO_TELL = 20; // among fewer cases, any attribute may happen never to repeat
const MOST_SAMPLED = 5000;
const LONGEST_NAME = 160;

/** An attribute may have a name such as "constructor". */
export const valueIn = (values, name) => (Object.hasOwn(values, name) ? values[name] : null);

/** The attributes that each measure reads. An ignored attribute may keep a measure for later. */
export const readsOf = (schema) =>
  new Map(
    Object.entries(schema.measures ?? {}).map(([title, measure]) => [
      title,
      measure.attributes ?? [measure.attribute ?? title],
    ]),
  );

/** The case base as `fetched` data. It follows other people's changes to its schema and model. */
export function caseBaseOf(name, profile) {
  const [path, inputs] = [`case-bases/${encodeURIComponent(name)}`, [name, profile]];
  const pulse = fetched("pulse", { inputs, after: writes, every: PULSE_SECONDS }, async () => {
    const { case_base } = await api.get(path, {}, api.QUICK);
    const live =
      case_base.model_version && (await api.get(`${path}/model`, { profile }, api.QUICK));
    return { described: case_base, model: live.model };
  });
  if (!pulse.value) return pulse;
  const { described, model } = pulse.value;
  const after = [described.uid, described.schema, described.case_count > 0, writes.cases];
  const found = fetched("case base", { inputs, after }, async () => {
    const [summaries, profiles, { cases }, { learners }] = await Promise.all([
      api.get(`${path}/attributes`),
      api.all(`${path}/profiles`, "profiles"),
      api.get(`${path}/cases`, { page_size: FIRST_CASES }),
      api.get(`${path}/learners`),
    ]);
    return new CaseBase(described, summaries, cases, { path, profiles, profile, learners });
  });
  const isStale = pulse.isStale || found.isStale;
  if (found.value) Object.assign(found.value, { model, isStale, caseCount: described.case_count });
  return found;
}

class CaseBase {
  constructor(described, { attributes, sampled_count }, firstCases, more) {
    const { name, uid, schema, id_column } = described;
    Object.assign(this, { name, uid, schema, attributes, firstCases }, more);
    this.idColumn = id_column;
    this.firstIds = firstCases.map((values) => values[id_column]);
    this.isSampledWhole = sampled_count < MOST_SAMPLED;
    this.solution = schema.solution ?? null;
    this.types = new Map(attributes.map((each) => [each.name, each.type]));
    this.reads = readsOf(schema);
    const read = new Set([...this.reads.values()].flat());
    this.compared = attributes.filter(
      ({ name }) => read.has(name) && !schema.ignore?.includes(name),
    );
    this.label = this.#labelOf(firstCases);
  }

  /** The attribute that names a case: short text that hardly repeats, not compared or first. */
  #labelOf(cases) {
    const first = cases.length >= FEWEST_TO_TELL ? this.attributes.slice(0, 1) : [];
    return [...(this.schema.ignore ?? []), ...first.map(({ name }) => name)].find((name) => {
      const texts = new Set(cases.map((values) => this.text(values, name)));
      return (
        name !== this.solution &&
        ["category", "text"].includes(this.types.get(name)) &&
        texts.size >= cases.length * 0.98 &&
        [...texts].every((text) => text.length <= LONGEST_NAME && !text.includes("\n"))
      );
    });
  }

  async currentSchema() {
    return (await api.get(this.path)).case_base.schema;
  }

  /** Like `fetched`, for data that depends on the cases and on the topics that it `follows`. */
  fetched(name, { inputs, follows = [], every }, load) {
    const { version, pinned } = this.model ?? {};
    const stamps = {
      count: this.caseCount,
      feedback: writes.feedback,
      model: version,
      models: [writes.models, pinned],
    };
    const after = [this.uid, writes.cases, this.schema, follows.map((topic) => stamps[topic])];
    return fetched(name, { inputs: [this.name, this.profile, inputs], after, every }, load);
  }

  get(path, parameters, options) {
    return api.get(`${this.path}/${path}`, { profile: this.profile, ...parameters }, options);
  }

  post(path, body, options) {
    return api.post(`${this.path}/${path}`, { profile: this.profile, ...body }, options);
  }

  cases(parameters) {
    return api.get(`${this.path}/cases`, parameters);
  }

  case(id) {
    return this.fetched("case", { inputs: id }, async () => {
      const values = (await this.casesById([id])).get(id);
      if (values) return values;
      throw new api.ApiError("NOT_FOUND", `There is no case "${id}". It may have been deleted.`);
    });
  }

  /** Those that exist, by id. */
  async casesById(ids) {
    const { cases } = ids.length
      ? await api.post(`${this.path}/cases/get`, { ids })
      : { cases: [] };
    return new Map(cases.map((values) => [values[this.idColumn], values]));
  }

  /** Changes only those values, if the case still has the `expected` ones. A null clears one. */
  update(values, expected) {
    const cases = [{ ...values, [this.idColumn]: expected[this.idColumn] }];
    return written("cases", api.patch(`${this.path}/cases`, { cases, expected: [expected] }));
  }

  delete(ids, expected, erase) {
    return written("cases", api.post(`${this.path}/cases/delete`, { ids, expected, erase }));
  }

  changeModels(path, body) {
    return written("models", this.post(path, body));
  }

  models() {
    return api.all(`${this.path}/models`, "models", { profile: this.profile });
  }

  /** The attributes of each place, by its measure's name. */
  get places() {
    return new Map(
      [...this.reads].filter(([name]) => this.schema.measures[name].kind === "great_circle"),
    );
  }

  /** False for the default profile's model, which another uses until it has its own. */
  owns(model) {
    return model.profile === (this.profile || "default");
  }

  learnerOf(model) {
    return this.learners.find(({ name }) => name === model.learner);
  }

  link(view, parameters) {
    return link(this.name, view, { profile: this.profile, ...parameters });
  }

  text(values, attribute) {
    return valueText(valueIn(values, attribute), this.types.get(attribute));
  }

  /** "Until a day" includes all of that day. */
  upperEnd(attribute, value) {
    const isDay = this.types.get(attribute) === "datetime" && /^\d{4}-\d\d-\d\d$/.test(value);
    return isDay ? `${value}T23:59:59.999999` : value;
  }

  title(values) {
    const id = `Case ${values[this.idColumn]}`;
    return this.label && values[this.label] !== null ? this.text(values, this.label) : id;
  }

  /** The attributes that a measure reads together with this one, such as a latitude's longitude. */
  partnersOf(name) {
    const together = [...this.reads.values()].filter((read) => read.includes(name));
    return together.flat().filter((other) => other !== name);
  }

  /** The values that an attribute is known to take, in their own order if they have one. */
  choices({ name, common }) {
    return this.orderOf(name) ?? naturallySorted(common);
  }

  /** From lowest to highest, if a measure of the attribute has an order. */
  orderOf(name) {
    const ordinal = Object.entries(this.schema.measures ?? {}).find(
      ([title, measure]) => measure.order && this.reads.get(title)[0] === name,
    );
    return ordinal?.[1].order.map(String);
  }
}
