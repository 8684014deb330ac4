// One case base as a view sees it: its schema, and calls on it under the chosen profile.

import * as api from "./api.js";
import { valueText } from "./format.js";
import { link } from "./place.js";

export class CaseBase {
  static async load(name, profile) {
    const path = `case-bases/${encodeURIComponent(name)}`;
    const { case_base } = await api.get(path);
    const [summaries, profiles] = await Promise.all([
      api.get(`${path}/attributes`),
      api.all(`${path}/profiles`, "profiles"),
    ]);
    return new CaseBase(path, case_base, summaries, profiles, profile);
  }

  constructor(path, described, { attributes, sampled_count }, profiles, profile) {
    const { name, schema, id_column, case_count } = described;
    Object.assign(this, { path, name, schema, attributes, profiles, profile });
    this.idColumn = id_column;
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
    // Text that is stored but not compared is most often the case's name.
    this.label = (schema.ignore ?? []).find((each) =>
      ["category", "text"].includes(this.types.get(each)),
    );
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
    return common.map(String).sort((a, b) => a.localeCompare(b, undefined, { numeric: true }));
  }
}
