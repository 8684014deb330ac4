// One case base as a view sees it: its schema, and calls on it under the chosen profile.

import * as api from "./api.js";
import { naturallySorted, valueText } from "./format.js";
import { link } from "./place.js";

const FIRST_CASES = 50;
const FEWEST_TO_TELL = 20; // among fewer cases, any attribute may happen never to repeat
const LONGEST_NAME = 80;

export class CaseBase {
  static async load(name, profile) {
    const path = `case-bases/${encodeURIComponent(name)}`;
    const { case_base } = await api.get(path);
    const [summaries, profiles, { cases }] = await Promise.all([
      api.get(`${path}/attributes`),
      api.all(`${path}/profiles`, "profiles"),
      api.get(`${path}/cases`, { page_size: FIRST_CASES }),
    ]);
    return new CaseBase(path, case_base, summaries, cases, profiles, profile);
  }

  constructor(path, described, { attributes, sampled_count }, firstCases, profiles, profile) {
    const { name, schema, id_column, case_count } = described;
    Object.assign(this, { path, name, schema, attributes, profiles, profile });
    this.idColumn = id_column;
    this.firstIds = firstCases.map((values) => values[id_column]);
    this.caseCount = case_count;
    this.isSampledWhole = sampled_count === case_count;
    this.solution = schema.solution ?? null;
    this.types = new Map(attributes.map((each) => [each.name, each.type]));
    /** The attributes that each measure reads. */
    this.reads = new Map(
      Object.entries(schema.measures ?? {}).map(([title, measure]) => [
        title,
        measure.attributes ?? [measure.attribute ?? title],
      ]),
    );
    const read = new Set([...this.reads.values()].flat());
    this.compared = attributes.filter((each) => read.has(each.name));
    this.label = this.#labelOf(firstCases);
  }

  /** The attribute that names a case: short text that hardly repeats, not compared or first. */
  #labelOf(cases) {
    const first = cases.length >= FEWEST_TO_TELL ? this.attributes.slice(0, 1) : [];
    return [...(this.schema.ignore ?? []), ...first.map(({ name }) => name)].find((name) => {
      const texts = new Set(cases.map((values) => this.text(values, name)));
      return (
        ["category", "text"].includes(this.types.get(name)) &&
        texts.size >= cases.length * 0.9 &&
        [...texts].every((text) => text.length <= LONGEST_NAME)
      );
    });
  }

  /** True once it has another schema, or its first cases. */
  async isOutdated() {
    const { schema, case_count } = (await api.get(this.path)).case_base;
    const isFilled = case_count > 0 && !this.caseCount;
    return isFilled || JSON.stringify(schema) !== JSON.stringify(this.schema);
  }

  get(path, parameters) {
    return api.get(`${this.path}/${path}`, { profile: this.profile, ...parameters });
  }

  post(path, body) {
    return api.post(`${this.path}/${path}`, { profile: this.profile, ...body });
  }

  cases(parameters) {
    return api.get(`${this.path}/cases`, parameters);
  }

  async case(id) {
    return (await api.post(`${this.path}/cases/get`, { ids: [id] })).cases[0];
  }

  async model() {
    return (await this.get("model")).model;
  }

  learners() {
    return api.get(`${this.path}/learners`);
  }

  models() {
    return api.all(`${this.path}/models`, "models", { profile: this.profile });
  }

  teach(item, request_id = api.requestId()) {
    return this.post("feedback", { items: [{ ...item, source: "console" }], request_id });
  }

  forget(ids) {
    return this.post("feedback/delete", { ids });
  }

  link(view, parameters) {
    return link(this.name, view, { profile: this.profile, ...parameters });
  }

  text(values, attribute) {
    const value = Object.hasOwn(values, attribute) ? values[attribute] : null;
    return valueText(value, this.types.get(attribute));
  }

  title(values) {
    const id = `Case ${values[this.idColumn]}`;
    return this.label && values[this.label] !== null ? this.text(values, this.label) : id;
  }

  /** The values that an attribute is known to take, in their own order if they have one. */
  choices({ name, common }) {
    const ordinal = Object.entries(this.schema.measures ?? {}).find(
      ([title, measure]) => measure.order && this.reads.get(title)[0] === name,
    );
    if (ordinal) return ordinal[1].order.map(String);
    return naturallySorted(common);
  }
}
