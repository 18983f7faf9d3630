// Sending a file to the lab, and showing how far that and the work after it have come.

import { h, redraw } from "../../shared/dom.js";
import { Failure, unreachable } from "../../shared/failures.js";
import { size } from "../../shared/format.js";
import { call } from "../account.js";

/**
 * @typedef {{ text: string, share?: number }} Progress Without a share, its end is unknown.
 * @typedef {{ artifactId: string, appId?: string, version?: string }} Uploaded
 */

export class Transfers {
  /** @type {Set<Progress>} */
  #underWay = new Set();

  /**
   * @template T
   * @param {string} text
   * @param {(progress: Progress) => Promise<T>} work
   */
  async during(text, work) {
    const progress = { text };
    this.#underWay.add(progress);
    redraw();
    try {
      return await work(progress);
    } finally {
      this.#underWay.delete(progress);
      redraw();
    }
  }

  /**
   * @param {File} file
   * @param {{ name?: string, team?: string }} [options]
   * @returns {Promise<Uploaded>}
   */
  upload(file, { name = file.name, team } = {}) {
    return this.during(`Uploading ${file.name}`, async (progress) => {
      const link = await call("appium_artifacts", { action: "upload", name, team });
      if (file.size === 0) throw new Error(`${file.name} is empty, or is a folder.`);
      if (file.size > link.maxBytes) {
        throw new Error(`${file.name} is too large. The lab takes up to ${size(link.maxBytes)}.`);
      }
      const facts = await put(new URL(link.uploadUrl).pathname, file, progress);
      return { ...facts, artifactId: link.artifactId };
    });
  }

  view() {
    return [...this.#underWay].map(({ text, share }) =>
      h("label.transfer", { key: text }, `${text}…`, h("progress", { value: share })),
    );
  }
}

/**
 * Not with fetch, which says nothing of an upload's progress.
 * @param {string} path @param {File} file @param {Progress} progress
 */
function put(path, file, progress) {
  const request = new XMLHttpRequest();
  request.open("PUT", path);
  request.responseType = "json";
  request.upload.onprogress = ({ loaded, total }) => {
    progress.share = loaded / total;
    redraw();
  };
  return new Promise((resolve, reject) => {
    request.onerror = () => reject(unreachable());
    request.onload = () => {
      const { status, response } = request;
      const message = `The server answered HTTP ${status}.`;
      if (status === 201) resolve(response);
      else reject(new Failure(response?.error ?? { code: "http", message }));
    };
    request.send(file);
  });
}
