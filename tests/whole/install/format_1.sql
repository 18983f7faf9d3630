-- A store of format 1, which every later version must open. Never edit or regenerate it.
-- Its keys open nothing else.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE entries (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires REAL)
    WITHOUT ROWID;
INSERT INTO "entries" VALUES('artifact-totals/key:ci-bot','[4,1]',NULL);
INSERT INTO "entries" VALUES('artifacts/key:ci-bot/9c9e5091967ba282bc01232011c6cd4b','{"id":"artifact:9c9e5091967ba282bc01232011c6cd4b","owner_id":"key:ci-bot","name":"notes.txt","size":4,"expires_at":1798320689.8267872,"sha256":"79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96"}',NULL);
INSERT INTO "entries" VALUES('auth/key-use/admin','1798234289.8476982',NULL);
INSERT INTO "entries" VALUES('auth/key-use/saved','1798234289.5287378',NULL);
INSERT INTO "entries" VALUES('auth/keys/revoked','{"record":{"id":"revoked","hash":"4675b020e7b7f6e5d237a221f930f58a1fa681b21b370af6b372fefa55a9aaa7","subject":"ci-bot","kind":"user","scopes":["appium:use"]},"issuedAt":1798234287.087758,"revokedAt":1798234289.1784317}',NULL);
INSERT INTO "entries" VALUES('auth/keys/saved','{"record":{"id":"saved","hash":"c95c87cd1f95bc342905efa29ff647adcf21f520812c3ec03065743bcabf3999","subject":"ci-bot","kind":"user","scopes":["appium:use"]},"issuedAt":1798234284.9717462}',NULL);
INSERT INTO "entries" VALUES('auth/tokens-by-key/saved/0b7d3e91276d4258/879bd47bd01bda5616cab04ab7924a964e5c913d30c08ba0707cde4032dba7e2','1798237889.5287936',1.79823788952888727193e+09);
INSERT INTO "entries" VALUES('auth/tokens/879bd47bd01bda5616cab04ab7924a964e5c913d30c08ba0707cde4032dba7e2','{"keyId":"saved","generation":"0b7d3e91276d4258f2b2ea593b1e575b8aa317103e26c751cd97310d641bbaaa","expiresAt":1798237889.5287936}',1.79823788952888727193e+09);
INSERT INTO "entries" VALUES('ended/60093531-edf7-47bf-9738-ba7296529171','{"owner":"key:ci-bot","reason":"you deleted it"}',1.79832068958528208733e+09);
INSERT INTO "entries" VALUES('idempotent/key:ci-bot/job','task/key:ci-bot/18f49c8f16f88b890088c9ea5850828c',1.79825588962106037134e+09);
INSERT INTO "entries" VALUES('link-keys/20812','QFduHeziO26JEARz70DsewkK4IdHXMqmhU7eSMFo0Ss',1.798925489795502901e+09);
INSERT INTO "entries" VALUES('note/18f49c8f16f88b890088c9ea5850828c/location-set','true',NULL);
INSERT INTO "entries" VALUES('note/18f49c8f16f88b890088c9ea5850828c/refs','{"issued":4,"pages":[{"title":"2f1d04867abe","fixed":["ef7ef337afa1","cf0cf0d20b17","821311704743","035c04fa8976","67aefa4a6055"],"content":[],"refs":{"cf0cf0d20b17":1,"821311704743":2,"035c04fa8976":3,"67aefa4a6055":4}}],"seen":["text Demo | title","e1 field username","e2 password field password","e3 button Sign in | sign-in","e4 button Need help?"]}',NULL);
INSERT INTO "entries" VALUES('owned/key:ci-bot/29ea24f9-6d09-4d4d-8314-c7caa50ce8e3','29ea24f9-6d09-4d4d-8314-c7caa50ce8e3',NULL);
INSERT INTO "entries" VALUES('pool/drain/127.0.0.1:4723:android-1','new screen',NULL);
INSERT INTO "entries" VALUES('pool/last-claim','18f49c8f16f88b890088c9ea5850828c',NULL);
INSERT INTO "entries" VALUES('pool/lease/127.0.0.1:4723:android-0','{"ticket":"18f49c8f16f88b890088c9ea5850828c","state":"active","device_key":"127.0.0.1:4723:android-0","device":"android-0","server_address":"127.0.0.1:4723","platform":"android","udid":"android-0","owner":"key:ci-bot","replica":"eb9addef4dd1","since":1798234289.6149347,"port_slot":1279,"port_key":"port/127.0.0.1/1279","quota_key":null,"session_id":"29ea24f9-6d09-4d4d-8314-c7caa50ce8e3","driver_id":"29ea24f9-6d09-4d4d-8314-c7caa50ce8e3","reason":null,"failed_checks":0,"check_at":0.0}',NULL);
INSERT INTO "entries" VALUES('port/127.0.0.1/1279','18f49c8f16f88b890088c9ea5850828c',NULL);
INSERT INTO "entries" VALUES('session/29ea24f9-6d09-4d4d-8314-c7caa50ce8e3','{"id":"29ea24f9-6d09-4d4d-8314-c7caa50ce8e3","driver_id":"29ea24f9-6d09-4d4d-8314-c7caa50ce8e3","owner":"key:ci-bot","device":"android-0","device_key":"127.0.0.1:4723:android-0","lease_id":"18f49c8f16f88b890088c9ea5850828c","platform":"android","automation":"UIAutomator2","created_at":1798234289.6149347,"label":"nightly","attached":false,"app_id":null,"mjpeg_port":null,"waited_seconds":0.0006361007690429688,"powered_off":false}',NULL);
INSERT INTO "entries" VALUES('task/key:ci-bot/18f49c8f137b701d0d41eff2f5ea872d','{"id":"18f49c8f137b701d0d41eff2f5ea872d","owner":"key:ci-bot","fingerprint":"a62ea2c9fa67677d06c902df57ba529b6f9e15f57853b757944848aafb8c9761","replica":"eb9addef4dd1","idempotency_key":null,"status":"success","finished_at":1798234289.5612743,"text":"IOS session created successfully with ID: 60093531-edf7-47bf-9738-ba7296529171\nPlatform: iOS\nAutomation: XCUITest\nDevice: ios-0\nActive sessions: 1","data":{"sessionId":"60093531-edf7-47bf-9738-ba7296529171","device":"ios-0","platform":"ios"},"error":null}',1.79825588956133937835e+09);
INSERT INTO "entries" VALUES('task/key:ci-bot/18f49c8f16f88b890088c9ea5850828c','{"id":"18f49c8f16f88b890088c9ea5850828c","owner":"key:ci-bot","fingerprint":"b391e6199b85a3b7e4c775ee16159977575623603a226625ee7642f290d5d590","replica":"eb9addef4dd1","idempotency_key":"job","status":"success","finished_at":1798234289.6209605,"text":"ANDROID session created successfully with ID: 29ea24f9-6d09-4d4d-8314-c7caa50ce8e3\nPlatform: Android\nAutomation: UIAutomator2\nDevice: android-0\nActive sessions: 1","data":{"sessionId":"29ea24f9-6d09-4d4d-8314-c7caa50ce8e3","device":"android-0","platform":"android"},"error":null}',1.79825588962106037134e+09);
INSERT INTO "entries" VALUES('trace/18f49c8f137b701d0d41eff2f5ea872d','{"sessionId":"60093531-edf7-47bf-9738-ba7296529171","device":"ios-0","platform":"ios","automation":"XCUITest","startedAt":1798234289.560445,"steps":[],"ended":"you deleted it"}',1.79823434959152317043e+09);
INSERT INTO "entries" VALUES('trace/18f49c8f16f88b890088c9ea5850828c','{"sessionId":"29ea24f9-6d09-4d4d-8314-c7caa50ce8e3","device":"android-0","platform":"android","automation":"UIAutomator2","startedAt":1798234289.6149347,"steps":[{"at":1798234289.641309,"tool":"appium_geolocation","action":"set","arguments":{"longitude":2,"latitude":1}},{"at":1798234289.6687407,"tool":"appium_snapshot","read":true}]}',1.79883908987082433705e+09);
INSERT INTO "entries" VALUES('usage/20812/key:ci-bot','{"owner":"key:ci-bot","sessions":1,"held_seconds":0.03065800666809082,"waited_seconds":0.0006382465362548828}',1.80082628959120965e+09);
INSERT INTO "entries" VALUES('used/29ea24f9-6d09-4d4d-8314-c7caa50ce8e3','1798234289.6687822',1.7982355498818161487e+09);
CREATE INDEX by_expiry ON entries (expires) WHERE expires IS NOT NULL;
COMMIT;
