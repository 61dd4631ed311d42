// Starting CouchDB takes seconds, so these files share one. The first two mostly wait, while other test files use the cores.
import './cases/failures.js';
import './cases/recovery.js';
import './cases/replication.js';
import './cases/keys.js';
import './cases/deletions.js';
import './cases/damage.js';
import './cases/tabs.js';
