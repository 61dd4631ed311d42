import { describeSuspendedTab } from '../suspended-tab-cases.js';
import { freezeTab, setUpTabs } from '../suspended-tab-setup.js';

describeSuspendedTab('is frozen, without Web Locks', { openTab: setUpTabs(), suspend: freezeTab, hasLocks: false });
