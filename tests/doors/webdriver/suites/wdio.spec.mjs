const APP = "com.example.demo";

describe("the demo app", () => {
  it("signs in", async () => {
    await driver.updateSettings({ waitForSelectorTimeout: 3000 });
    await $("~username").setValue("wdio");
    await $("~password").setValue("open sesame");
    await $("~sign-in").click();
    await expect($("~greeting")).toHaveText("Welcome, wdio");
    await expect($("~sign-in")).not.toBeExisting();
  });

  it("answers an alert and swipes", async () => {
    await $("~show-alert").click();
    expect(await driver.getAlertText()).toContain("Delete draft?");
    await driver.dismissAlert();
    await driver.swipe({ from: { x: 150, y: 700 }, to: { x: 150, y: 400 }, duration: 100 });
    expect(await driver.takeScreenshot()).toMatch(/^iVBOR/);
  });

  it("restarts the app", async () => {
    await driver.execute("mobile:terminateApp", { [driver.isAndroid ? "appId" : "bundleId"]: APP });
    expect(await driver.queryAppState(APP)).toBe(1);
    await driver.activateApp(APP);
    expect(await driver.isKeyboardShown()).toBe(false);
    await expect($("~title")).toBeDisplayed();
  });

  it("is skipped", function () {
    this.skip();
  });

  it("is meant to fail", () => $("~basket").click());
});
